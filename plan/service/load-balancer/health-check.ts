// Which kind of health check a port's options ask for.
import type { Service } from '../../../kube/objects.js';
import type { Options } from '../annotations.js';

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
