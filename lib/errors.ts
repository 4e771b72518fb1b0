/** The text of anything thrown. Only text is ever logged, because an HTTP error object holds its credentials. */
export function messageOf(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  const own = error.message || codeOf(error) || error.name;
  const cause = error.cause === undefined ? '' : messageOf(error.cause);
  return own.includes(cause) ? own : `${own}: ${cause}`;
}

/** A system error's code, such as ECONNREFUSED. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && 'code' in error && typeof error.code === 'string' ? error.code : undefined;
}
