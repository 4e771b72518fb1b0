// The autoscaler drops a key that it does not know without a word.
import type { Problem } from '../problem.js';
import { parser } from '../syntax/values.js';
import { caution, type Groups, type Place } from './pool.js';

export type Version = [major: number, minor: number, patch: number];

export const autoscalerVersion = parser('a version such as 1.35 or v1.35.2', (text): Version | undefined => {
  const [, major, minor, patch = '0'] = /^v?(\d+)\.(\d+)(?:\.(\d+))?(?:[-+][\w.-]+)?$/.exec(text) ?? [];
  return major === undefined ? undefined : [Number(major), Number(minor), Number(patch)];
});

export function ignoredFields(groups: Groups, version: Version | undefined): Problem[] {
  if (!version) return [];
  const check = (place: Place, field: string, value: unknown, since: Version, needs?: string): Problem[] => {
    const isSet = typeof value === 'object' && value !== null ? Object.keys(value).length > 0 : Boolean(value);
    const isOlder = (version[0] - since[0] || version[1] - since[1] || version[2] - since[2]) < 0;
    const cure = `upgrade to ${needs ?? `${since.join('.')} or later`}`;
    return isSet && isOlder ? [caution(place, `${field} is ignored by autoscaler ${version.join('.')}: ${cure}`)] : [];
  };
  return [
    ...check(groups, 'HCLOUD_CLUSTER_CONFIG_FILE, which fileOnly calls for,', groups.fileOnly, [1, 33, 0]),
    ...check(groups, 'defaultSubnetIPRange', groups.defaultSubnetIPRange, [1, 35, 0]),
    ...groups.pools.flatMap((pool) => [
      ...check(pool, 'imagesForArch', pool.imagesForArch, [1, 34, 0]),
      ...check(pool, 'subnetIPRange', pool.subnetIPRange, [1, 35, 0]),
      ...check(pool, 'serverLabels', pool.serverLabels, [1, 36, 0]),
      ...check(pool, 'firewalls', pool.firewalls, [1, 36, 2], 'a release after 1.36.1'),
    ]),
  ];
}
