// docs/commands.md, made from the declarations that `--help` is made from.
import type { Command } from 'commander';
import { createProgram } from '../cli/program.js';

/** Markdown that is yet to be formatted. `notice` goes below the title. */
export function commandsMarkdown(notice: string): string {
  const commands = createProgram({ version: '' }).commands.flatMap((command) => [command, ...command.commands]);
  return `# Commands

${notice}

Every command takes \`--help\`. Results go to standard output, and remarks and errors go to standard error. The commands that take the controller's flags also read [its variables](configuration.md). [Operating Lotse](operations.md) says how to install the command, also as \`kubectl lotse\`.

${commands.map(sectionOf).join('\n\n')}
`;
}

function sectionOf(command: Command): string {
  const name = command.parent?.parent ? `${command.parent.name()} ${command.name()}` : command.name();
  const options = command.options.filter(({ long }) => long !== '--version');
  const rows = [
    ...command.registeredArguments.map((argument) => [
      `[${argument.name()}${argument.variadic ? '...' : ''}]`,
      argument.description,
    ]),
    ...options.map(({ flags, description, defaultValue }) => [
      flags,
      defaultValue === undefined ? description : `${description} By default, ${String(defaultValue)}.`,
    ]),
  ].map(([term, meaning = '']) => `| \`${term}\` | ${withCodeSpans(meaning)} |`);
  const table = rows.length > 0 ? ['| Argument or option | Meaning |', '| --- | --- |', ...rows].join('\n') : '';
  return `## lotse ${name}\n\n${withCodeSpans(command.description())}\n\n${table}`;
}

/** Help texts are plain. Markdown would take `<name>` for HTML, and the underscores of a variable for emphasis. */
function withCodeSpans(text: string): string {
  return text.replace(/--[a-z-]+|\b[a-z]+\/[\w<>/]+|\b[A-Z]+_[A-Z_]+\b/g, '`$&`');
}
