import { annotations } from '../annotations.js';
import type { Spec } from '../spec.js';
import type { AddressView } from '../world.js';
import { failed, wrongProject, type Problem } from '../../problem.js';
import { contains } from '../../syntax/ip.js';
import { addressOf, mayClaim, usesFailoverIps, usesFloatingIps } from './address.js';
import { notFound } from './claims.js';

/** Why "not there" cannot be believed of the Service's addresses. They then stay as they are, and so does its status. */
export function whyInDoubt(spec: Spec, world: AddressView): Problem | undefined {
  const { addresses, policy, projectConfirmed } = world;
  if (!addresses || !mayClaim(spec, policy)) return undefined;
  if (usesFailoverIps(spec) && !Array.isArray(addresses.failoverIps)) return addresses.failoverIps;
  if (usesFloatingIps(spec) && !projectConfirmed) return wrongProject;

  for (const { ip, floatingIp } of spec.addressRecord.addresses.filter((entry) => !addressOf(entry, world))) {
    if (floatingIp !== undefined && !addresses.isGone(floatingIp))
      return failed('AddressNotFound', `Hetzner did not list the Floating IP ${ip}`);
    // Another account's credentials show none either.
    const text = spec.options.failoverIp?.find((one) => contains(one, ip) || contains(`${one}/64`, ip));
    if (floatingIp === undefined && text) return notFound(annotations.failoverIp.key, text);
  }
  return undefined;
}
