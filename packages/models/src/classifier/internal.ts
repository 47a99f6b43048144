export {
  classifierConfigOf,
  DEFAULT_NETWORKS,
  encodingIn,
  layersOf as classifierLayersOf,
} from './classifier.js';
