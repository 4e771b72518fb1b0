// The variables and the command line that the kubelet would give a container, worked out from outside its pod.
import type { KubeApi } from '../kube/api.js';
import { AutoscalerObjects } from '../kube/autoscaler.js';
import type { Controller } from '../kube/controllers.js';
import { quote } from '../plan/problem.js';
import type { Texts } from '../worker/settings/read.js';

/** The variables that matter outside the pod. The others are about its own way to Kubernetes and Temporal, and its disk. */
export const TAKEN = /^(HCLOUD|ROBOT|LOTSE)_(?!STATE_DIR|TEMPORAL_)/;

/** The value of `--from-cluster`, which is `[namespace/]name` or nothing. */
export function parseWorkload(workload: string | true): { namespace: string; name?: string } {
  const path = workload === true ? [] : workload.replace(/^(deployment|daemonset)\//, '').split('/');
  const [name, namespace = 'kube-system'] = path.reverse();
  return { namespace, name };
}

/** `env` outranks `envFrom`, and the last of a name wins. */
export async function variablesOf(
  controller: Controller,
  sources: Sources,
  local: Texts,
): Promise<Map<string, string>> {
  const variables = new Map<string, string>();
  for (const { prefix = '', secretRef, configMapRef } of controller.envFrom) {
    const source = secretRef ?? configMapRef;
    const data = source && (await sources.read(secretRef ? 'Secret' : 'ConfigMap', source.name));
    for (const [key, value] of data ?? []) variables.set(prefix + key, value);
  }
  for (const { name, value, valueFrom } of controller.env) {
    // A mounted credential is not on this machine, so its content takes the place of its path.
    const isFile = TAKEN.test(name) && name.endsWith('_FILE');
    const variable = isFile ? name.slice(0, -'_FILE'.length) : name;
    if (isFile && variables.has(variable)) continue;
    const mounted = controller.files.get(name)?.map(({ secret, key }) => ({ name: secret, key, optional: false }));
    const { secretKeyRef, configMapKeyRef } = valueFrom ?? {};
    const entries = isFile ? (mounted ?? []) : [secretKeyRef ?? configMapKeyRef ?? []].flat();

    let text = valueFrom || isFile ? undefined : expand(value, variables);
    for (const entry of entries) {
      text ??= (await sources.read(configMapKeyRef ? 'ConfigMap' : 'Secret', entry.name)).get(entry.key);
    }
    const isLocal = variable in local || `${variable}_FILE` in local;
    if (text !== undefined) variables.set(variable, text);
    else if (TAKEN.test(name) && !entries[0]?.optional && !isLocal) {
      const origin = entries[0] ? `the key ${quote(entries[0].key)} of ${quote(entries[0].name)}` : 'inside the pod';
      sources.errors.push(`${variable} comes from ${origin}, which is missing or may not be read: set it here`);
    }
  }
  return variables;
}

export function commandLineOf({ command, args }: Controller, variables: Map<string, string>): string[] {
  return [...command, ...args].map((word) => expand(word, variables));
}

/** Kubernetes' own syntax: `$(NAME)`, with `$$` for a dollar sign. */
function expand(text: string, variables: Map<string, string>): string {
  return text.replace(/\$\$|\$\(([^)]+)\)/g, (whole, name?: string) => (name ? (variables.get(name) ?? whole) : '$'));
}

/** The Secrets and ConfigMaps of one namespace, each read once. */
export class Sources {
  readonly errors: string[] = [];
  readonly notes: string[] = [];
  private readonly objects: AutoscalerObjects;
  private readonly known = new Map<string, Map<string, string>>();

  constructor(api: KubeApi, namespace: string) {
    this.objects = new AutoscalerObjects(api, namespace);
  }

  /** Empty if it is missing or may not be read. */
  async read(kind: 'Secret' | 'ConfigMap', name: string): Promise<Map<string, string>> {
    const title = `${kind} ${name}`;
    const known = this.known.get(title);
    if (known) return known;
    const found = await (kind === 'Secret' ? this.objects.secret(name) : this.objects.configMap(name));
    if (found === 'forbidden') this.notes.push(`${title} may not be read, so its values must be set here`);
    const encoded = Object.entries(typeof found === 'object' ? found.data : {});
    const data = new Map(encoded.map(([key, value]) => [key, Buffer.from(value, 'base64').toString()]));
    this.known.set(title, data);
    return data;
  }

  /** Messages quote a value. One as short as a network's name may be a word of the message too, unless it is quoted. */
  conceal(message: string): string {
    for (const [title, data] of [...this.known].filter(([title]) => title.startsWith('Secret'))) {
      for (const [key, value] of [...data].filter(([, value]) => value.trim())) {
        const forms = [quote(value), quote(value.trim()), ...(value.trim().length >= 12 ? [value.trim()] : [])];
        for (const form of forms) message = message.replaceAll(form, `<${key} of ${title}>`);
      }
    }
    return message;
  }
}
