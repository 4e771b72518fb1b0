// The reference pages, made from the declarations of settings and annotations.
import { format, resolveConfig } from 'prettier';
import { declared, HETZNER_PREFIX, LOTSE_PREFIX } from '../plan/service/annotations.js';
import { MAX_VALUE_LENGTH } from '../plan/service/read-annotations.js';
import { helpOf, type Setting } from '../worker/settings/declare.js';
import { flags, ignoredFlags } from '../worker/settings/flags.js';
import * as tables from '../worker/settings/variables.js';

const NOTICE = '<!-- Generated from the declarations in the source: run `npx vitest run test/docs --update`. -->';

const code = (text: string): string => `\`${text}\``;

function table(header: string[], rows: string[][]): string {
  const line = (cells: string[]): string => `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`;
  return [header, header.map(() => '---'), ...rows].map(line).join('\n');
}

function settingsTable(settings: Record<string, Setting<unknown>>, prefix = ''): string {
  const rows = Object.entries(settings).map(([name, { parser, fallback, help, secret }]) => [
    [prefix + name, ...(secret ? [`${name}_FILE`] : [])].map(code).join(', '),
    fallback ? code(fallback) : '',
    `${helpOf({ parser, help })} ${/^(one of|\*)/.test(parser.accepts) ? `Takes ${parser.accepts.replace('*', code('*'))}.` : ''}`,
  ]);
  return table(['Name', 'Default', 'Meaning'], rows);
}

function annotationTable(prefix: string): string {
  const rows = declared
    .filter(([, { key }]) => key.startsWith(prefix))
    .map(([, { key, scope, parser, unset, help }]) => [
      code(key.slice(prefix.length)) + (scope === 'listener' ? ' †' : ''),
      parser.accepts,
      unset,
      help,
    ]);
  return table(['Key', 'Value', 'If unset', 'Meaning'], rows);
}

async function page(text: string): Promise<string> {
  return format(text, { ...(await resolveConfig(new URL(import.meta.url))), parser: 'markdown' });
}

export function configurationPage(): Promise<string> {
  const defaults = declared.flatMap(([, { key, variable }]) => (variable ? [[code(variable), code(key)]] : []));
  return page(`# Configuration

${NOTICE}

\`lotse run\`, \`lotse plan\` and \`lotse doctor\` take HCCM's flags and variables. All errors are reported at once, before
anything is changed.

- A boolean is one of \`1 t T TRUE true True 0 f F FALSE false False\`. A boolean flag takes its value only after \`=\`.
- A duration has Go's syntax: \`500ms\`, \`1.5s\`, \`1h30m\` or \`0\`, but not \`15\` or \`1d\`.
- A list is separated by commas.
- An empty variable counts as unset, except that an empty boolean is an error.
- \`X_FILE\` names a file that holds \`X\`, and counts only if \`X\` is not set at all. The files of the token and of Robot's
  credentials are read again when they change.
- Hetzner's certificates are checked against the system's CAs (or \`SSL_CERT_FILE\` and \`SSL_CERT_DIR\`), Node's own and
  \`NODE_EXTRA_CA_CERTS\`, which are read once at the start.
- \`HTTPS_PROXY\` and \`NO_PROXY\` apply to Hetzner. The API server is reached directly, or through the kubeconfig's
  \`proxy-url\`; in a pod, \`KUBERNETES_SERVICE_HOST\` and \`KUBERNETES_SERVICE_PORT\` name it.

## Flags

${settingsTable(flags, '--')}

These are accepted and have no effect:

${[...ignoredFlags.toggles, ...ignoredFlags.valued]
  .sort()
  .map((name) => code(`--${name}`))
  .join(', ')}

## Cloud

${settingsTable(tables.cloudVariables)}

## Defaults for load balancers

Each stands in for an [annotation](annotations.md) on Services that lack it. For the health check, 0 means unset. A
location and a network zone exclude each other.

${table(['Name', 'Annotation'], defaults)}

## Robot

${settingsTable(tables.robotVariables)}

## Lotse

${settingsTable(tables.lotseVariables)}

## Temporal

\`TEMPORAL_GRPC_META_<NAME>\` adds a header to each call. Temporal's configuration file is read only if
\`TEMPORAL_CONFIG_FILE\` or \`TEMPORAL_PROFILE\` asks for it, and a variable beats the file.

${settingsTable(tables.temporalVariables)}
`);
}

export function annotationsPage(): Promise<string> {
  return page(`# Service annotations

${NOTICE}

An annotation beats its [variable](configuration.md#defaults-for-load-balancers), which beats the default. Spaces around
a value and in lists do not count, nor does the letter case of a keyword. [Load balancers](load-balancers.md) has examples,
and says what [a bad value or a misspelt key](load-balancers.md#bad-values-and-misspelt-keys)
does. A value has at most ${MAX_VALUE_LENGTH} characters.

Those marked † can be set for one port, as \`lotse/port.<number or name>.<key>\`.

## \`${HETZNER_PREFIX}\`

${annotationTable(HETZNER_PREFIX)}

## \`${LOTSE_PREFIX}\`

${annotationTable(LOTSE_PREFIX)}
`);
}
