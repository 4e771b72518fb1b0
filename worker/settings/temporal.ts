import { readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import type { TLSConfig } from '@temporalio/client';
import { codeOf } from '../../lib/errors.js';
import { quote } from '../../plan/problem.js';
import type { Values } from './declare.js';
import { readAll, type Texts } from './read.js';
import { temporalVariables } from './variables.js';

export interface EmbeddedSettings {
  program: string;
  stateDir: string;
  port: number;
  /** 0 for no UI. */
  uiPort: number;
}

export interface TemporalSettings {
  /** Absent if Lotse runs its own server. */
  address?: string;
  namespace: string;
  connection: { tls: TLSConfig | false; apiKey?: string; metadata?: Record<string, string> };
  embedded: EmbeddedSettings;
}

type Variables = Values<typeof temporalVariables>;

const METADATA_PREFIX = 'TEMPORAL_GRPC_META_';

export function readTemporalSettings(env: Texts, errors: string[]): TemporalSettings {
  const values = readAll(temporalVariables, env, errors);
  const { TEMPORAL_ADDRESS: address, TEMPORAL_API_KEY: apiKey } = values;
  const metadata = Object.entries(env)
    .filter(([name]) => name.startsWith(METADATA_PREFIX))
    .map(
      ([name, value = '']) => [name.slice(METADATA_PREFIX.length).toLowerCase().replaceAll('_', '-'), value] as const,
    );
  return {
    address: address && (/:\d+$/.test(address) ? address : `${address}:7233`),
    namespace: values.TEMPORAL_NAMESPACE,
    connection: address
      ? { tls: readTls(values, errors), apiKey, metadata: Object.fromEntries(metadata) }
      : { tls: false },
    embedded: {
      program: values.LOTSE_TEMPORAL_BIN,
      stateDir:
        values.LOTSE_STATE_DIR ?? join(env.XDG_STATE_HOME || join(env.HOME || homedir(), '.local', 'state'), 'lotse'),
      port: values.LOTSE_TEMPORAL_PORT,
      uiPort: values.LOTSE_TEMPORAL_UI_PORT,
    },
  };
}

function readTls(values: Variables, errors: string[]): TLSConfig | false {
  const isGiven = (part: 'SERVER_CA_CERT' | 'CLIENT_CERT' | 'CLIENT_KEY'): boolean =>
    Boolean(values[`TEMPORAL_TLS_${part}_PATH`] ?? values[`TEMPORAL_TLS_${part}_DATA`]);
  const [ca, crt, key] = (['SERVER_CA_CERT', 'CLIENT_CERT', 'CLIENT_KEY'] as const).map((part) => {
    const name = `TEMPORAL_TLS_${part}` as const;
    const [path, data] = [values[`${name}_PATH`], values[`${name}_DATA`]];
    if (path && data) errors.push(`${name}_PATH and ${name}_DATA are both set: set only one`);
    try {
      const pem = path === undefined ? data : readFileSync(path, 'utf8');
      if (pem?.includes('-----BEGIN') === false)
        errors.push(`${name}_${path ? 'PATH' : 'DATA'} holds no PEM block: give it in PEM format`);
      return pem === undefined ? undefined : Buffer.from(pem);
    } catch (error) {
      errors.push(
        `${name}_PATH is ${quote(path ?? '')}, which cannot be read (${codeOf(error)}): name a readable file`,
      );
      return undefined;
    }
  });
  if (isGiven('CLIENT_CERT') !== isGiven('CLIENT_KEY')) {
    errors.push('Only one of TEMPORAL_TLS_CLIENT_CERT_* and TEMPORAL_TLS_CLIENT_KEY_* is set: set both');
  }
  const serverNameOverride = values.TEMPORAL_TLS_SERVER_NAME;
  const isOn = values.TEMPORAL_TLS ?? [values.TEMPORAL_API_KEY, ca, crt, serverNameOverride].some(Boolean);
  return isOn && { serverNameOverride, serverRootCACertificate: ca, clientCertPair: crt && key && { crt, key } };
}
