// The annotations by which a Service asks for what the intent says of it. An undefined one is absent.
import { FOREIGN, HOST, INSTALLERS, POOL, SIDE_LABEL, type Exposure } from '../intent.js';
import type { OperationContext } from './operation.js';
import { roleOf } from './roles.js';

type Annotations = Record<string, string | undefined>;

export function annotationsOf(context: OperationContext, exposure: Exposure): Annotations {
  const annotations = { 'lotse/paused': exposure.paused ? 'true' : undefined, ...wishesOf(context, exposure) };
  const key = Object.keys(annotations).find((one) => one.endsWith(`/${roleOf(exposure).fragileKey}`));
  if (!key) return annotations;
  const value = (annotations as Annotations)[key];
  // The last letter is missing.
  const [used, unused] = exposure.isMisspelt ? [key.slice(0, -1), key] : [key, key.slice(0, -1)];
  return { ...annotations, [used]: value, [unused]: undefined };
}

function wishesOf({ stack }: OperationContext, exposure: Exposure): Annotations {
  const { shared, guest, side, domain, address, retain } = exposure;
  if (shared) return { 'lotse/shared': shared };
  if (guest) return { 'lotse/guest': 'true', ...hetzner({ name: HOST }) };
  if (exposure.intrudes) return intrusion(exposure);
  return {
    'lotse/move': 'true',
    'lotse/retain': typeof retain === 'number' ? `${retain}ms` : retain && 'true',
    'lotse/delete-protection': exposure.protect?.toString(),
    'lotse/target-selector': exposure.bySelector ? POOL.selector : undefined,
    'lotse/floating-ip': address === 'failover' ? undefined : address,
    'lotse/failover-ip': address === 'failover' ? stack.sim.robot.failovers.list()[0]?.ip : undefined,
    'lotse/take-over': address === 'foreign' ? 'true' : undefined,
    'lotse/address-follows': exposure.announcer,
    'lotse/port.443.protocol': domain && 'https',
    ...hetzner({
      name: exposure.adopts ? INSTALLERS : exposure.balancerName,
      location: exposure.location,
      'node-selector': side && `${SIDE_LABEL}=${side}`,
      'use-private-ip': String(exposure.privateTargets ?? false),
      'private-ipv4': exposure.privateIp,
      'algorithm-type': exposure.algorithm,
      'uses-proxyprotocol': String(exposure.proxyProtocol ?? false),
      'certificate-type': domain && 'managed',
      'http-managed-certificate-domains': domain,
    }),
  };
}

/** Every consent that a Service can give itself. With port 8080, which the load balancer has free, it comes as a guest. */
function intrusion({ ports }: Exposure): Annotations {
  return {
    'lotse/take-over': 'true',
    'lotse/delete-protection': 'false',
    'lotse/guest': ports.some(({ port }) => port === 8080) ? 'true' : undefined,
    ...hetzner({ name: FOREIGN }),
  };
}

function hetzner(annotations: Annotations): Annotations {
  return Object.fromEntries(
    Object.entries(annotations).map(([key, value]) => [`load-balancer.hetzner.cloud/${key}`, value]),
  );
}
