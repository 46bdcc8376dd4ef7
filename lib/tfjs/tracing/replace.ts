/** Replaces a member by what `wrap` makes of it, and returns the function that puts it back. */
export function replace<T extends object, K extends keyof T>(
  target: T,
  name: K,
  wrap: (original: T[K]) => T[K],
): () => void {
  const original = target[name];
  const own = Object.hasOwn(target, name);
  target[name] = wrap(original);
  return () => {
    if (own) target[name] = original;
    else delete target[name];
  };
}
