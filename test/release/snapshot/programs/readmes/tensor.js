import { crossEntropy, linear, ownVariable, useDevice } from '@millrace/tensor';
import * as tf from '@tensorflow/tfjs';

const { name, kernels, warning } = await useDevice();
console.log(name, kernels, warning ?? '');

const weight = ownVariable(new Float32Array(6), [3, 2]); // [outputs, inputs], as in PyTorch
const inputs = tf.tensor2d([[1, 2]]);
const { value, grads } = tf.variableGrads(() => crossEntropy(linear(inputs, weight), Int32Array.of(0)));
console.log(await value.array(), await grads[weight.name].array());
