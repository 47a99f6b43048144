// A resolve hook. It gives a user's module this program's own copies of Millrace and TensorFlow.js, since a second
// copy would have other devices and kernels. The module then also loads where nothing is installed beside it.
import type { ResolveHook } from 'node:module';

const SHARED = /^(@millrace\/(?!cli\b)|@tensorflow\/tfjs$)/;

export const resolve: ResolveHook = (specifier, context, next) =>
  next(specifier, SHARED.test(specifier) ? { ...context, parentURL: import.meta.url } : context);
