// `lotse plan -f`: lays Services and a groups file over those of the cluster, in this process alone.
import type { Cluster } from '../kube/cluster.js';
import { readGroups } from '../plan/autoscaler/groups.js';
import { some } from '../plan/problem.js';
import type { InputFile } from '../plan/syntax/documents.js';
import { applyManifests, type Applied } from '../plan/what-if/apply.js';
import { manifestFormat, readManifests, type ServiceManifest } from '../plan/what-if/manifests.js';
import { filesIn, readFile } from './files.js';
import { showProgress } from './progress.js';

const MOST_ERRORS_TOLD = 20;

export interface EditedFiles {
  manifests: ServiceManifest[];
  groupsFile?: InputFile;
}

export interface Edits extends EditedFiles {
  /** For Services that name none. */
  namespace: string;
}

export async function readEdits(paths: string[]): Promise<EditedFiles> {
  const errors: string[] = [];
  const files = [];
  for (const path of new Set(paths.flatMap(filesIn))) {
    showProgress(`Reading ${path}`);
    const file = await readFile('--filename', path, manifestFormat.maxBytes);
    files.push({ file, ...readManifests(file, errors) });
  }
  const groupsFiles = files.filter(({ isGroupsFile }) => isGroupsFile).map(({ file }) => file);
  if (groupsFiles.length > 1) {
    errors.push(`${some(groupsFiles.map(({ name }) => name))} are all groups files: join them with lines of ---`);
  }
  const groupsProblems = groupsFiles.flatMap((file) => readGroups([file]).problems);
  errors.push(...groupsProblems.filter(({ severity }) => severity !== 'warning').map(({ message }) => message));
  refuse(errors);
  // A `helm template` that failed leaves an empty pipe, which must not pass as "nothing to change".
  if (groupsFiles.length === 0 && files.every(({ objects }) => objects === 0)) {
    const source = some(paths).replace(/^-$/, 'standard input');
    throw new Error(`there is no Kubernetes object in ${source}: give manifests, or a groups file`);
  }
  return { manifests: files.flatMap(({ services }) => services), groupsFile: groupsFiles[0] };
}

export function pretendApplied(
  { services: store }: Cluster,
  { manifests, namespace, groupsFile }: Edits,
): Omit<Applied, 'errors'> {
  const { services, errors, warnings } = applyManifests(manifests, store.all, namespace, Date.now());
  refuse(errors);
  for (const service of services) store.note(service);
  if (services.length === 0 && !groupsFile)
    warnings.push('The files hold no Service, so this is the plan without them');
  return { services, warnings };
}

function refuse(errors: string[]): void {
  const untold = errors.length > MOST_ERRORS_TOLD ? [`and ${errors.length - MOST_ERRORS_TOLD} more`] : [];
  if (errors.length > 0) throw new Error([...errors.slice(0, MOST_ERRORS_TOLD), ...untold].join('\n'));
}
