// The reference pages, made from the declarations of settings, annotations, chart values, metrics and alerts.
import { readFileSync } from 'node:fs';
import { format, resolveConfig } from 'prettier';
import { isMap, parse, parseDocument, type Node, type Pair, type Scalar, type YAMLMap } from 'yaml';
import { addressMetrics } from '../activities/service/address/metrics.js';
import { metrics } from '../lib/metrics.js';
import { declared, HETZNER_PREFIX, LOTSE_PREFIX } from '../plan/service/annotations.js';
import { MAX_VALUE_LENGTH } from '../plan/service/read-annotations.js';
import { helpOf, type Setting } from '../worker/settings/declare.js';
import { flags, ignoredFlags } from '../worker/settings/flags.js';
import * as tables from '../worker/settings/variables.js';
import { commandsMarkdown } from './commands-page.js';

const NOTICE = '<!-- Generated from the declarations in the source: run `npx vitest run test/docs --update`. -->';

const code = (text: string): string => `\`${text}\``;

const chartFile = (name: string): string => readFileSync(new URL(`../chart/${name}`, import.meta.url), 'utf8');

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

export function commandsPage(): Promise<string> {
  return page(commandsMarkdown(NOTICE));
}

/** A row for each value. A section with a comment of its own gets a row too, and `env` is explained as a whole. */
function valueRows(map: YAMLMap, prefix = ''): string[][] {
  return (map.items as Pair<Scalar<string>, Node>[]).flatMap(({ key, value }, index) => {
    const name = prefix + key.value;
    // The parser gives the comment above a section's first key to the section.
    const comment = key.commentBefore ?? (index === 0 ? map.commentBefore : undefined) ?? '';
    const help = comment.replace(/\s+/g, ' ').replace(/[<*]/g, '\\$&').trim();
    if (!isMap(value) || value.items.length === 0) return [[code(name), code(JSON.stringify(value)), help]];
    const isExplainedWhole = ['env', 'networking.network', 'monitoring.podMonitor.spec'].includes(name);
    const section = help || isExplainedWhole ? [[code(name), '', help]] : [];
    return isExplainedWhole ? section : [...section, ...valueRows(value, `${name}.`)];
  });
}

export function chartValuesPage(): Promise<string> {
  const values = parseDocument(chartFile('values.yaml')).contents as YAMLMap;
  return page(`# Chart values

${NOTICE}

These are the values of the Helm chart in [values.yaml](../chart/values.yaml). Those of HCCM's chart keep their names, so
its values file can be used as it is. \`args\` and \`env\` take Lotse's [flags and variables](configuration.md). A value
without an explanation goes into the Kubernetes field of the same name.

${table(['Value', 'Default', 'Meaning'], valueRows(values))}
`);
}

interface AlertRule {
  alert: string;
  for?: string;
  labels: { severity: string };
  annotations: { summary: string };
}

export async function metricsPage(): Promise<string> {
  const rows = await Promise.all(
    [...Object.values(metrics), ...Object.values(addressMetrics)].map(async (metric) => {
      const { name, type, help } = await metric.get();
      const { labelNames } = metric as unknown as { labelNames: string[] };
      return [code(name), String(type), labelNames.map(code).join(', '), help];
    }),
  );
  const { groups } = parse(chartFile('alerts.yaml')) as { groups: { rules: AlertRule[] }[] };
  const alerts = groups
    .flatMap(({ rules }) => rules)
    .map((rule) => [
      code(rule.alert),
      rule.labels.severity,
      rule.for ?? '',
      rule.annotations.summary.replace(/\{\{ \$(?:labels\.)?(\w+).*?\}\}/g, '_$1_'),
    ]);
  return page(`# Metrics and alerts

${NOTICE}

Lotse serves Prometheus metrics at \`/metrics\` on \`HCLOUD_METRICS_ADDRESS\`, by default port 8233. With several replicas,
only the leader's values count. The \`lotse_*\` metrics name Services, Nodes and addresses, so they are served only to
loopback, private addresses, and the cluster's Nodes and pods.

## Metrics

Those without the prefix \`lotse_\` have HCCM's names, so that existing dashboards keep working. HCCM's
\`cloud_controller_manager_server_cache_requests_total\` has no counterpart, and
\`cloud_controller_manager_operations_total\` does not count HCCM's inner functions. The label \`limit\` names one of
[Robot's limits](robot.md#limits-and-budgets): \`server\`, \`reset\`, \`boot\`, \`failover\`, \`reset-post\` or \`failover-post\`.

${table(['Metric', 'Type', 'Labels', 'Meaning'], rows)}

## Alerts

With the Prometheus Operator, the chart's value \`monitoring.prometheusRule.enabled\` installs
[these rules](../chart/alerts.yaml), and \`monitoring.podMonitor.enabled\` has the metrics scraped.

${table(['Alert', 'Severity', 'After', 'Meaning'], alerts)}
`);
}
