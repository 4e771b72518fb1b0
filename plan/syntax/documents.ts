// From the bytes of a YAML or JSON file to plain data. No message quotes the file, which may hold credentials.
import { Composer, Lexer, Parser, type ParseOptions, type SchemaOptions, type YAMLError } from 'yaml';
import { decodeText } from '../../lib/text.js';
import { withoutJsonComments } from './json-comments.js';

export const MIB = 1024 * 1024;

export interface InputFile {
  /** For messages. */
  name: string;
  bytes: Uint8Array;
}

/** How one kind of file is read. */
export interface Format {
  yaml: ParseOptions & SchemaOptions;
  allowsJsonComments?: boolean;
  maxBytes: number;
  /** The parser's time and memory follow the number of tokens, of which a line of YAML has about seven. */
  maxTokens: number;
  /** What to do about a file that is too large. */
  cure: string;
}

/** The library's default of 100 would not let every pool of a large cluster share one anchor. */
const MAX_ALIAS_COUNT = 1000;

const GENERAL_HINT = 'check the indentation, and quote values that hold special characters';
const syntaxHints: Partial<Record<string, string>> = {
  DUPLICATE_KEY: 'a key is repeated: keep one',
  TAB_AS_INDENT: 'a tab indents this line: use spaces',
  BAD_INDENT: 'the indentation is wrong, or a bracket is not closed',
  MISSING_CHAR: 'a quote, comma, colon or bracket is missing',
};

export type Documents = { documents: unknown[] } | { error: string };

export function readDocuments(bytes: Uint8Array, format: Format): Documents {
  const { maxBytes, maxTokens, cure } = format;
  if (bytes.length > maxBytes) return { error: `it is larger than ${maxBytes / MIB} MiB: ${cure}` };
  // Joining files leaves a byte-order mark at the start of any line.
  const decoded = decodeText(bytes)
    .replace(/\r\n?/g, '\n')
    .replace(/(?<=^|\n)\uFEFF/g, '');
  const garbled = decoded.search(/[\uFFFD\0]/);
  if (garbled >= 0) return { error: `line ${placeOf(decoded, garbled).line} is not UTF-8: save the file as UTF-8` };

  const { text, openComment } = format.allowsJsonComments ? withoutJsonComments(decoded) : { text: decoded };
  if (openComment !== undefined) {
    return { error: `line ${placeOf(text, openComment).line} opens a comment that never ends: close it with */` };
  }
  return hasMoreTokens(text, maxTokens) ? { error: `it has too many entries: ${cure}` } : parse(text, format.yaml);
}

/** One document at a time, so that only one syntax tree is in memory. */
function parse(text: string, options: Format['yaml']): Documents {
  const composer = new Composer({ ...options, merge: true, logLevel: 'error' });
  const documents: unknown[] = [];
  // The parser makes an Error for every bad token. Their stack traces would take most of the time and memory.
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 0;
  try {
    for (const document of composer.compose(new Parser().parse(text), true)) {
      const [error] = document.errors;
      if (error) return { error: describeSyntaxError(text, error) };
      documents.push(document.toJS({ maxAliasCount: MAX_ALIAS_COUNT }));
    }
    return { documents: documents.filter((document) => document !== null && document !== '') };
  } catch {
    return {
      error: 'its YAML aliases expand to too much or lack an anchor, or it nests too deeply: write it out plainly',
    };
  } finally {
    Error.stackTraceLimit = stackTraceLimit;
  }
}

function describeSyntaxError(text: string, { pos: [offset], code }: YAMLError): string {
  const { line, column } = placeOf(text, offset);
  const [source = ''] = text.slice(offset - column + 1).split('\n', 1);
  const hint = pasteHint(source) ?? syntaxHints[code] ?? GENERAL_HINT;
  return `line ${line}, column ${column} is not valid YAML or JSON: ${hint}`;
}

/** What copying from a web page or a chat brings along. */
function pasteHint(line: string): string | undefined {
  if (line.startsWith('```')) return 'it is a Markdown fence: remove it';
  return line.includes('\u00A0') ? 'it has a no-break space: type a plain one' : undefined;
}

function placeOf(text: string, offset: number): { line: number; column: number } {
  const before = text.slice(0, offset);
  return { line: before.split('\n').length, column: offset - before.lastIndexOf('\n') };
}

function hasMoreTokens(text: string, limit: number): boolean {
  let count = 0;
  for (const token of new Lexer().lex(text)) {
    // An alias counts for more, because resolving one can search its whole document.
    count += token.startsWith('*') ? 100 : 1;
    if (count > limit) return true;
  }
  return false;
}
