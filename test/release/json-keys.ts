/** Their keys come from the data. */
const BY_NAME = /\.(loss_by_round|per_class|by_family|skipped|tensors)$/;
/** Promised by the snapshot of the settings. */
const OPAQUE = /\.settings$/;

/** A line for each key of what --json printed, with its type. */
export function keysOf(value, path) {
  if (Array.isArray(value))
    return value.length > 0 ? value.flatMap((item) => keysOf(item, `${path}[]`)) : [`${path}: array`];
  const entries = typeof value === 'object' && value && !OPAQUE.test(path) ? Object.entries(value) : [];
  if (entries.length === 0) return [`${path}: ${value === null ? 'null' : typeof value}`];
  return entries.flatMap(([key, item]) => keysOf(item, `${path}.${BY_NAME.test(path) ? '*' : key}`));
}
