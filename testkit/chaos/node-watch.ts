// Every version of every Node. A taint can come and go between two listings.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import type { IncomingMessage } from 'node:http';
import { get } from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import { parse } from 'yaml';
import type { Node, Stack } from '../stack/index.js';

interface Kubeconfig {
  clusters: [{ cluster: { server: string; 'certificate-authority': string } }];
  users: [{ user: { token: string } }];
}

/** A watch that resumes tells first what happened while it was away. */
const CATCH_UP_MS = 1000;

/** `onChange` is also told the earliest time at which the change can have been made. */
export async function watchNodes(
  { cluster }: Stack,
  onChange: (node: Node, notBefore: number) => void,
  signal: AbortSignal,
): Promise<void> {
  const { clusters, users } = parse(readFileSync(cluster.kubeconfig, 'utf8')) as Kubeconfig;
  const { server, 'certificate-authority': caFile } = clusters[0].cluster;
  const options = { ca: readFileSync(caFile), headers: { Authorization: `Bearer ${users[0].user.token}` }, signal };
  let version = '';
  let lostAt = Date.now();

  async function follow(): Promise<void> {
    const request = get(`${server}/api/v1/nodes?watch=1&resourceVersion=${version}`, options);
    const [response] = (await once(request, 'response')) as [IncomingMessage];
    request.on('error', () => undefined);
    if (response.statusCode !== 200) return void response.destroy();
    const [away, resumedAt] = [lostAt, Date.now()];
    let rest = '';
    try {
      for await (const chunk of response.setEncoding('utf8')) {
        const lines = (rest + (chunk as string)).split('\n');
        rest = lines.pop() ?? '';
        for (const { type, object } of lines.map((line) => JSON.parse(line) as { type: string; object: Node })) {
          // An API server that has restarted no longer has the past.
          version = type === 'ERROR' ? '' : (object.metadata?.resourceVersion ?? '');
          if (type !== 'ERROR') onChange(object, Date.now() - resumedAt < CATCH_UP_MS ? away : Date.now());
        }
      }
    } finally {
      if (Date.now() - resumedAt >= CATCH_UP_MS) lostAt = Date.now();
    }
  }

  while (!signal.aborted) {
    await follow().catch(() => undefined);
    await sleep(100);
  }
}
