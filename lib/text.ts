/**
 * The one way from a file's bytes to text. It is UTF-8, unless it begins with the byte-order mark of UTF-16, as what
 * PowerShell saves does. TextDecoder drops the mark, and puts U+FFFD for bytes that it cannot read.
 */
export function decodeText(bytes: Uint8Array): string {
  const mark = Buffer.from(bytes.subarray(0, 2)).toString('hex');
  return new TextDecoder(mark === 'fffe' ? 'utf-16le' : mark === 'feff' ? 'utf-16be' : 'utf-8').decode(bytes);
}

/** Shows the characters that would steer a terminal or reorder a line, such as U+009B and U+202E, as escapes. */
export function printable(text: string): string {
  return text.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (mark) =>
    /[\t-\r]/.test(mark)
      ? ' '
      : mark
          .split('')
          .map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`)
          .join(''),
  );
}
