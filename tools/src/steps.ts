import { Stepper } from '@millrace/train/internal';

/** Calls `before` ahead of each training step in this process, until the function that it gives is called. */
export function beforeEachStep(before: (step: number) => void): () => void {
  const { prototype } = Stepper;
  const take = Reflect.get(prototype, 'take');
  let step = 0;
  prototype.take = function (...args) {
    before(step++);
    return take.apply(this, args);
  };
  return () => (prototype.take = take);
}
