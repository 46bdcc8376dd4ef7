/** Headers and categories are compared in this form: letter case and spacing do not count. */
export function fold(text: string): string {
  return text.normalize('NFKC').trim().replace(/\s+/g, ' ').toLowerCase();
}

/** In a header, spaces, underscores and hyphens are also interchangeable, and may be left out. */
export function foldHeader(text: string): string {
  return fold(text).replace(/[ _-]/g, '');
}
