// Which kind of health check a port's options ask for.
import type { Listener } from '../../../hetzner/load-balancer.js';
import type { Service } from '../../../kube/objects.js';
import type { Options } from '../annotations.js';

/** Hetzner's shortest interval. Two checks in a row decide, so that one lost packet does not. */
const SHORT_CHECK = { checkInterval: 3, checkTimeout: 3, checkRetries: 2 };

/**
 * Lotse's defaults for `externalTrafficPolicy: Local`: a short check, on kube-proxy's health port. They
 * apply to a new listener, and from then on to that one. Any other keeps its check, so that a takeover writes nothing.
 * `applied` are the fields that Lotse has set on the `existing` listener.
 */
export function localDefaults(
  options: Options,
  service: Service,
  existing?: Listener,
  applied: string[] = [],
): { timing?: typeof SHORT_CHECK; usesHealthPort?: boolean } {
  const { healthCheckNodePort } = service;
  if (options.localTraffic === false || healthCheckNodePort === undefined) return {};
  const timings = Object.keys(SHORT_CHECK) as (keyof typeof SHORT_CHECK)[];
  const isOurs =
    !existing || timings.every((field) => applied.includes(field) && existing[field] === SHORT_CHECK[field]);
  const isShort = isOurs && timings.every((field) => options[field] === undefined);

  const asksForHttp = [options.checkDomain, options.checkPath, options.checkStatusCodes, options.checkTls].some(
    (value) => value !== undefined,
  );
  const isNew = isShort || !existing;
  const usesHealthPort =
    (isNew || existing.checkPort === healthCheckNodePort) && !asksForHttp && !options.proxyProtocol;
  return { timing: isShort ? SHORT_CHECK : undefined, usesHealthPort };
}

/** Whether `lotse/local-traffic` asks to check kube-proxy's health port, and no annotation asks for another check. */
export function wantsHealthPort(options: Options, { healthCheckNodePort }: Service): boolean {
  const isLocal = options.localTraffic === true && healthCheckNodePort !== undefined;
  return isLocal && options.checkPort === undefined && options.checkProtocol === undefined;
}

/** That port does not speak the PROXY protocol. */
export function checksHealthPort(options: Options, service: Service): boolean {
  return wantsHealthPort(options, service) && !options.proxyProtocol;
}

/** Hetzner knows no "https" check: its form of one is "http" with TLS. */
export function checkProtocolOf(options: Options, service: Service): 'tcp' | 'http' {
  if (checksHealthPort(options, service)) return 'http';
  // As with HCCM, the HTTP settings alone do not switch the check over: that would alter what it has converged.
  const isCustom = [options.checkPort, options.checkInterval, options.checkTimeout, options.checkRetries].some(Boolean);
  const protocol = options.checkProtocol ?? (isCustom ? options.protocol : undefined) ?? 'tcp';
  return protocol === 'tcp' ? 'tcp' : 'http';
}
