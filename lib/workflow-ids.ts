export const TASK_QUEUE = 'lotse';
export const SEARCH_ATTRIBUTES = ['LotseState', 'LotseServer'];

/**
 * Each run has this number in its memo. Raise it whenever the workflows' code can no longer replay the histories of the
 * last release. Lotse replaces all runs that have another number, or none, when it starts.
 */
export const RUN_FORMAT = 3;

export function nodeWorkflowId(name: string): string {
  return `node/${name}`;
}

/** `key` is `namespace/name`. */
export function serviceWorkflowId(key: string): string {
  return `service/${key}`;
}

/** Every ID begins with the workflow's type, and goes on with the key of its object if it has one. */
export function parseWorkflowId(id: string): { type: string; key: string } {
  const [type = '', ...rest] = id.split('/');
  return { type, key: rest.join('/') };
}
