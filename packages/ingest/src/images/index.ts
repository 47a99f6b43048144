export { convertImages, type ConvertImagesOptions } from './convert.js';
