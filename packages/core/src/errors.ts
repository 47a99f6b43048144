/** A fault in the user's input or settings. Its message names the file or key, the cause and the way out. */
export class UserError extends Error {
  override readonly name: string = 'UserError';
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The `code` of a Node system error, such as `ENOENT`. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && 'code' in error && typeof error.code === 'string' ? error.code : undefined;
}

/** Names the file in a system error. Those from reads and writes on an open file come without one. */
export function atPath(error: unknown, path: string): unknown {
  return codeOf(error) ? Object.assign(error as Error, { path }) : error;
}

/** Resolves to `undefined` where the operation fails with that class of error. */
export async function unlessThrown<T>(
  expected: new () => Error,
  operation: Promise<T>,
): Promise<T | undefined> {
  try {
    return await operation;
  } catch (error) {
    if (error instanceof expected) return undefined;
    throw error;
  }
}
