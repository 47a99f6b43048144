export type { ClassifiedRow } from './classifier/predictions.js';
export { classifier } from './classifier/recipe.js';
export { decagon } from './decagon/recipe.js';
export { defineRecipe, type RecipeDefinition } from './define-recipe.js';
export { embedding } from './embedding/recipe.js';
export { grp } from './grp/recipe.js';
export { llama } from './llama/recipe.js';
export * from './data.js';
export * from './runs.js';
