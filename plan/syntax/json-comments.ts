// JSON has no comments, but the sample in the cluster-autoscaler's README has some, and people copy it.

const DOCUMENT_MARKER = /(?<=^|\n)(---|\.\.\.)(?=\s|$)/;
/** A string ends at a quote after an even number of backslashes. Matching each escape would overflow the stack. */
const STRING_OR_COMMENT =
  /"(?:[^\n]*?(?<!\\)(?:\\\\)*"|[^\n]*)|'[^'\n]*'|(?<![\w:/])(\/\/.*|\/\*[^]*?(?:\*\/|$)|(?<!\S)#.*)/g;

/** Leaves YAML documents alone, where the same signs can belong to a script. `openComment` is an offset. */
export function withoutJsonComments(whole: string): { text: string; openComment?: number } {
  let text = '';
  for (const part of whole.split(DOCUMENT_MARKER)) {
    const { blanked, open } = blankComments(part);
    // YAML may begin with a bracket too, but then leaves its first key unquoted.
    const isJson = /^(?:[{[][\s{[]*(?:["}\]]|$)|$)/.test(blanked.trimStart());
    if (isJson && open !== undefined) return { text: whole, openComment: text.length + open };
    text += isJson ? blanked : part;
  }
  return { text };
}

/** Blanks take the place of comments, so that line and column numbers hold. `open` is where one begins that never ends. */
function blankComments(text: string): { blanked: string; open?: number } {
  let open: number | undefined;
  const blanked = text.replace(STRING_OR_COMMENT, (match, comment: string | undefined, offset: number) => {
    if (comment?.startsWith('/*') && !comment.slice(2).endsWith('*/')) open = offset;
    return comment?.replace(/.+/g, (line) => ' '.repeat(line.length)) ?? match;
  });
  return { blanked, open };
}
