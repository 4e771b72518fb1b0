// The PromQL of the chart's dashboard and alerts.
import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { checkout } from './support.js';

const read = (file: string) => parse(readFileSync(`${checkout}chart/${file}`, 'utf8'));

/** `text` is the legend or the annotations, in which labels are named too. */
export const queries: { expr: string; text: string }[] = [
  ...read('dashboard.json')
    .panels.flatMap(({ targets }: { targets: object[] }) => targets)
    .map(({ expr, legendFormat = '' }: Record<string, string>) => ({ expr, text: legendFormat })),
  ...read('alerts.yaml').groups[0].rules.map(({ expr, annotations }: { expr: string; annotations: object }) => ({
    expr,
    text: Object.values(annotations).join(' '),
  })),
];

/** Of PromQL's own words that the chart uses, only these have an underscore. */
const NO_METRIC = ['histogram_quantile', '__rate_interval'];

export function metricsIn(expr: string): string[] {
  const words = expr.replace(/\{.*?\}/g, '').match(/\w*_\w+/g) ?? [];
  return words.filter((word) => !NO_METRIC.includes(word)).map((name) => name.replace(/_bucket$/, ''));
}

/** Without `job` and `le`, which Prometheus and histograms add. */
export function labelsIn({ expr, text }: (typeof queries)[number]): string[] {
  const found = [
    ...expr.matchAll(/(\w+)(?:=|=~|!=|!~)"/g),
    ...expr.matchAll(/(?:by|without|ignoring) \((.*?)\)/g),
    ...text.matchAll(/\{\{(?: \$labels\.)?(\w+) ?\}\}/g),
  ];
  return found.flatMap(([, names]) => names!.split(', ')).filter((name) => !['job', 'le'].includes(name));
}
