export interface ServerRef {
  kind: 'cloud' | 'robot';
  id: number;
}

/** Undefined for anything but a well-formed Hetzner provider ID. */
export function parseProviderId(text: string | undefined): ServerRef | undefined {
  const match = /^(hcloud:\/\/bm-|hcloud:\/\/|hrobot:\/\/)(\d+)$/.exec(text ?? '');
  const id = Number(match?.[2]);
  return Number.isSafeInteger(id) && id > 0 ? { kind: match?.[1] === 'hcloud://' ? 'cloud' : 'robot', id } : undefined;
}

export function formatProviderId({ kind, id }: ServerRef, robotFormat: 'hrobot' | 'hcloud-bm' = 'hrobot'): string {
  if (kind === 'cloud') return `hcloud://${id}`;
  return robotFormat === 'hrobot' ? `hrobot://${id}` : `hcloud://bm-${id}`;
}
