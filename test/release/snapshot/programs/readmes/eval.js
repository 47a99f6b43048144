import { openShards } from '@millrace/core';
import { evaluateGrp } from '@millrace/eval';
import { Grp } from '@millrace/models';
import { useDevice } from '@millrace/tensor';

await useDevice();
const { metrics } = await evaluateGrp(new Grp(), await openShards('data/games'), 'val');
console.log(metrics.loss, metrics.baseline.loss);
