/** Whether a model runs its class's own code: it is of no subclass, and has had no method replaced. */
export function isUnchanged(model: object, { prototype }: { readonly prototype: object }): boolean {
  return (
    Object.getPrototypeOf(model) === prototype &&
    !Object.getOwnPropertyNames(prototype).some((name) => Object.hasOwn(model, name))
  );
}
