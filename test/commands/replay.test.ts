import { useDevice } from '@millrace/tensor';
import { testReplay } from '../support/replay-suite.js';

await useDevice({ device: 'cpu' });
testReplay();
