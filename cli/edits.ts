// `lotse plan -f`: lays Services from files over those of the cluster, in this process alone.
import type { Cluster } from '../kube/cluster.js';
import { some } from '../plan/problem.js';
import { applyManifests, type Applied } from '../plan/what-if/apply.js';
import { manifestFormat, readManifests, type ServiceManifest } from '../plan/what-if/manifests.js';
import { filesIn, readFile } from './files.js';

const MOST_ERRORS_TOLD = 20;

export interface Edits {
  manifests: ServiceManifest[];
  /** For those that name none. */
  namespace: string;
}

export async function readServices(paths: string[]): Promise<ServiceManifest[]> {
  const errors: string[] = [];
  const files = [];
  for (const path of new Set(paths.flatMap(filesIn))) {
    files.push(readManifests(await readFile('--filename', path, manifestFormat.maxBytes), errors));
  }
  refuse(errors);
  // A `helm template` that failed leaves an empty pipe, which must not pass as "nothing to change".
  if (files.every(({ objects }) => objects === 0)) {
    throw new Error(`there is no Kubernetes object in ${some(paths).replace(/^-$/, 'standard input')}: give manifests`);
  }
  return files.flatMap(({ services }) => services);
}

export function pretendApplied({ services: store }: Cluster, { manifests, namespace }: Edits): Omit<Applied, 'errors'> {
  const { services, errors, warnings } = applyManifests(manifests, store.all, namespace, Date.now());
  refuse(errors);
  for (const service of services) store.note(service);
  if (services.length === 0) warnings.push('The files hold no Service, so this is the plan without them');
  return { services, warnings };
}

function refuse(errors: string[]): void {
  const untold = errors.length > MOST_ERRORS_TOLD ? [`and ${errors.length - MOST_ERRORS_TOLD} more`] : [];
  if (errors.length > 0) throw new Error([...errors.slice(0, MOST_ERRORS_TOLD), ...untold].join('\n'));
}
