import { fromPull } from '@millrace/core';
import type { Observable } from 'rxjs';
import type { Network, PredictRequest, Recipe } from './recipe.js';
import type { CommonSettings } from './settings/schema.js';
import { loadModel, type LoadOptions } from './weights/load.js';

/** Applies weights to raw inputs, a batch at a time. To keep the network for many requests, use `loadModel`. */
export function predict<Request extends PredictRequest, Prediction>(
  recipe: Recipe<Network, CommonSettings, Request, Prediction>,
  options: LoadOptions & NoInfer<Request>,
): Observable<Prediction> {
  return fromPull(async function* () {
    const model = await loadModel(recipe, options, { onlyPredicts: true });
    try {
      yield* model.predict(options);
    } finally {
      model.dispose();
    }
  });
}
