export function expectClose(
  actual: ArrayLike<number>,
  expected: ArrayLike<number>,
  digits = 4,
): void {
  expect(Array.from(actual)).toEqual(
    Array.from(expected, (value) => expect.closeTo(value, digits)),
  );
}
