// What one port's annotations ask of its listener.
import { isDeepStrictEqual } from 'node:util';
import type { Listener } from '../../../hetzner/load-balancer.js';
import { warning, type Problem } from '../../problem.js';
import { checkProtocolOf, checksHealthPort, localDefaults, wantsHealthPort } from './health-check.js';
import type { PortSpec, Spec } from '../spec.js';

/** Hetzner's defaults, which return when the annotation that Lotse applied is removed. */
const defaults = {
  proxyProtocol: false,
  cookieName: 'HCLBSTICKY',
  cookieLifetime: 300,
  idleTimeout: 50,
  stickySessions: false,
  redirectHttp: false,
  checkInterval: 15,
  checkTimeout: 10,
  checkRetries: 3,
  checkDomain: '',
  checkPath: '/',
  checkStatusCodes: ['2??', '3??'],
  checkTls: false,
} satisfies Partial<Listener>;

type Optional = keyof typeof defaults;
export const optionalFields = Object.keys(defaults) as Optional[];

/** The listener with only those optional fields that somebody set. */
export function askedListener(
  spec: Spec,
  port: PortSpec,
  problems: Problem[],
  existing: Listener | undefined,
): Listener {
  const { timing, usesHealthPort } = localDefaults(port.options, spec.service, existing, spec.record.ports[port.port]);
  const options = { ...port.options, localTraffic: port.options.localTraffic ?? usesHealthPort };
  const protocol = options.protocol ?? 'tcp';
  const set = Object.fromEntries(optionalFields.map((field) => [field, options[field]]));
  const check = healthCheck(spec, { ...port, options }, problems);
  return withoutUnusedFields({
    ...set,
    ...timing,
    port: port.port,
    protocol,
    destinationPort: port.nodePort,
    ...check,
  });
}

function healthCheck(
  { service }: Spec,
  { port, nodePort, options }: PortSpec,
  problems: Problem[],
): Pick<Listener, 'checkProtocol' | 'checkPort' | 'checkPath' | 'checkTls'> {
  const checkProtocol = checkProtocolOf(options, service);
  if (checksHealthPort(options, service)) {
    return {
      checkProtocol,
      checkPort: service.healthCheckNodePort ?? nodePort,
      checkPath: '/healthz',
      checkTls: false,
    };
  }
  if (wantsHealthPort(options, service)) {
    const message = `Port ${port} keeps its check on the node port, for kube-proxy's health port does not speak the PROXY protocol`;
    problems.push(warning('HealthCheckNodePortUnused', message));
  }
  // An HTTPS listener speaks plain HTTP to its targets, so only a check asked for as HTTPS uses TLS.
  const checkTls = options.checkTls ?? (options.checkProtocol === 'https' || undefined);
  return { checkProtocol, checkPort: options.checkPort ?? nodePort, checkTls };
}

/** Without the fields that are unset, or that its protocols have no use for. */
function withoutUnusedFields(listener: Listener): Listener {
  const useless = [
    ...(listener.protocol === 'tcp' ? ['cookieName', 'cookieLifetime', 'idleTimeout', 'stickySessions'] : []),
    ...(listener.protocol === 'https' ? [] : ['redirectHttp', 'certificates']),
    ...(listener.checkProtocol === 'tcp'
      ? ['checkDomain', 'checkPath', 'checkResponse', 'checkStatusCodes', 'checkTls']
      : []),
  ];
  const kept = Object.entries(listener).filter(([field, value]) => value !== undefined && !useless.includes(field));
  return Object.fromEntries(kept) as unknown as Listener;
}

export interface ListenerUpdate {
  /** The whole listener as it should be, so that it does not matter what the API does with omitted fields. */
  listener: Listener;
  /** The fields that differ from the current listener. */
  differing: string[];
  /** The optional fields to remember as ours: those asked for, and those not yet back at their default. */
  applied: string[];
}

export function mergeListener(asked: Listener, current: Listener | undefined, appliedBefore: string[]): ListenerUpdate {
  const withdrawn = optionalFields.filter((field) => appliedBefore.includes(field) && !(field in asked));
  const resets = Object.fromEntries(withdrawn.map((field) => [field, defaults[field]]));
  const listener = withoutUnusedFields({ ...current, ...resets, ...asked });
  // Hetzner is reported to refuse a timeout above the interval, and the default timeout is above a short interval.
  const { checkInterval = defaults.checkInterval, checkTimeout = defaults.checkTimeout } = listener;
  if (asked.checkTimeout === undefined && checkTimeout > checkInterval && checkInterval !== current?.checkInterval) {
    listener.checkTimeout = checkInterval;
  }
  if (withdrawn.includes('checkTimeout')) listener.checkTimeout = Math.min(defaults.checkTimeout, checkInterval);

  const differing = differingFields(listener, current);
  const applied = optionalFields.filter(
    (field) => field in asked || (withdrawn.includes(field) && differing.includes(field)),
  );
  return { listener, differing, applied };
}

/** The fields of `listener` that differ from `other`, in which a field that is unset has Hetzner's default. */
export function differingFields(listener: Listener, other: Listener | undefined): (keyof Listener)[] {
  const before: Partial<Listener> = { ...defaults, ...(other && withoutUnusedFields(other)) };
  const fields = Object.keys(listener) as (keyof Listener)[];
  return fields.filter((field) => !isDeepStrictEqual(unordered(listener[field]), unordered(before[field])));
}

export function withDefaults(listener: Listener): Listener {
  return withoutUnusedFields({ ...defaults, ...withoutUnusedFields(listener) });
}

function unordered(value: unknown): unknown {
  return Array.isArray(value) ? new Set(value) : value;
}
