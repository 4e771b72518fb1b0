// A boot script holds a join credential, so no message says anything of its content.
import { decodeText } from '../../lib/text.js';
import { blocked, warning, type Problem } from '../problem.js';
import { at, type Pool } from './pool.js';

/** Hetzner's limit for user data. */
const MAX_USER_DATA_BYTES = 32 * 1024;
/** The most that a file within that limit can take, if it is saved as UTF-16 with CRLF. */
export const MAX_SCRIPT_BYTES = 4 * MAX_USER_DATA_BYTES + 2;

export interface BootScript {
  /** Where it came from, for messages. */
  origin: string;
  /** It was written into the groups file. */
  isInline?: boolean;
  bytes: Uint8Array;
}

/** `text` is absent if the script is refused. Otherwise it is the script as Linux needs it, however it was saved. */
export function readBootScript(
  pool: Pool,
  { origin, isInline, bytes }: BootScript,
): { text?: string; problems: Problem[] } {
  const about = (text: string): string => at(pool, `cloudInit (${origin}) ${text}`);
  const refuse = (text: string): { problems: Problem[] } => ({ problems: [blocked('InvalidBootScript', about(text))] });
  const tooLong = "is over Hetzner's limit of 32 KiB: shorten it, or let it download the rest";
  if (bytes.length > MAX_SCRIPT_BYTES) return refuse(tooLong);
  const decoded = decodeText(Buffer.from(bytes));
  // A decoder puts U+FFFD for what it cannot read. NUL bytes are valid UTF-8, but mean UTF-16 without its mark.
  if (decoded.includes('\0') || decoded.includes('\uFFFD')) {
    return refuse('is not UTF-8 text, which is all that JSON can carry: save it as UTF-8');
  }
  const text = withUnixLineEnds(decoded);
  if (Buffer.byteLength(text) > MAX_USER_DATA_BYTES) return refuse(tooLong);
  if (text.trim() === '') return refuse('is empty, so servers would never join: put the boot script in it');
  if (isInline && isPath(text.trim())) {
    return refuse(`looks like a path, which Lotse does not follow: pass --cloud-init ${pool.group ?? pool.name}=FILE`);
  }

  const folded =
    'has only one line, which begins with "#", so nothing may run: keep its line breaks, in YAML with "|" and not ">"';
  return { text, problems: isFolded(text) ? [warning('DoubtfulBootScript', about(folded))] : [] };
}

/** YAML drops a tag such as !include, which leaves the path too. Base64 has slashes as well, but is long. */
function isPath(text: string): boolean {
  return /^[\p{L}\d_~$@.:/\\-]+$/u.test(text) && !/^[a-z\d/]{40,}$/i.test(text);
}

/** An #include needs no second line. */
function isFolded(text: string): boolean {
  return /^#(?!include)/.test(text) && !text.trim().includes('\n');
}

/**
 * CRLF breaks a shell script. A MIME archive from kops or Terraform has CRLF in its frame by right, and LF in its
 * parts. That stays as it is, because kops compares a checksum of it.
 */
function withUnixLineEnds(text: string): string {
  const isArchive = /^(Content-Type|MIME-Version):/i.test(text);
  const hasCleanParts = /(?<!\r)\n/.test(text) && !/^#!.*\r/m.test(text);
  return isArchive && hasCleanParts ? text : text.replace(/\r\n?/g, '\n');
}
