import type { Guess } from '../guess.js';

const needsRobot = 'it needs a Robot account with a dedicated server';
const needsDns = 'it needs a domain on Hetzner DNS';
const needsFloatingIp = 'it needs a Floating IP, which is priced by the month, and servers with public addresses';

export const untriedGuesses: Guess[] = [
  {
    id: 'robot-windows',
    claim: "Robot's windows slide, refused calls do not count, and the calls to /reset share one limit.",
    untried: "it would use up a Robot account's calls for an hour",
  },
  {
    id: 'robot-block',
    claim: 'A caller that Robot has blocked gets 401, whatever its password.',
    untried: 'it would have Robot block this address for ten minutes',
  },
  {
    id: 'robot-fields',
    claim: 'An unnamed Robot server has an empty name, and a cancelled one stays listed.',
    untried: needsRobot,
  },
  {
    id: 'ip-targets',
    claim: 'An IP target may be an IPv6 address, needs eu-central, and goes with the network if it is private.',
    untried: needsRobot,
  },
  {
    id: 'certificate-pending',
    claim: 'A listener takes a managed certificate that is still pending.',
    untried: needsDns,
  },
  {
    id: 'certificate-same-domains',
    claim: 'Two managed certificates may have the same domains.',
    untried: needsDns,
  },
  {
    id: 'target-zone',
    claim: "A server in another network zone than the load balancer's is invalid input as a target.",
    untried: 'it needs a server with a public address in a second zone',
  },
  {
    id: 'removal-cuts-connections',
    claim: 'Removing a target cuts the connections that are open to it. A failed check does not.',
    untried: 'it needs a connection through the load balancer, which would open a rented server to the internet',
  },
  {
    id: 'network-members',
    claim: 'A network takes 100 members, load balancers included.',
    untried: 'it needs 100 servers',
  },
  {
    id: 'server-networks',
    claim: 'A server joins at most 3 networks, and its joining does not keep a network busy.',
    untried: 'the simulator attaches a server only as it creates one, so a trial would rent more servers',
  },
  {
    id: 'power-locked',
    claim: 'A server that is locked or migrating answers a power call, and an assign to it, with `locked`.',
    untried: 'only Hetzner can lock or migrate a server',
  },
  {
    id: 'floating-ip-moves',
    claim: 'One assign moves a Floating IP, even from a dead server. One to its holder meets `floating_ip_assigned`.',
    untried: needsFloatingIp,
  },
  {
    id: 'floating-ip-refusals',
    claim: 'An assign to another zone or to a server without that family is invalid input, as is a needless unassign.',
    untried: needsFloatingIp,
  },
  {
    id: 'floating-ip-busy',
    claim:
      'A Floating IP shows its new holder while it moves, is locked meanwhile, and does not keep that server busy.',
    untried: needsFloatingIp,
  },
  {
    id: 'floating-ip-survives',
    claim: 'Deleting a server leaves its Floating IPs unassigned.',
    untried: needsFloatingIp,
  },
  {
    id: 'floating-ip-limits',
    claim: "An account's 11th Floating IP and a server's 21st meet `resource_limit_exceeded`.",
    untried: 'it needs 21 Floating IPs',
  },
  {
    id: 'floating-ip-delivery',
    claim:
      "The gateway asks a Floating IP's holder for it by ARP or neighbour discovery, and any holder that answers gets its traffic.",
    untried: needsFloatingIp,
  },
  {
    id: 'refusals-are-free',
    claim: 'A request that the rate limit refuses spends none of the budget.',
    untried: 'it would use up the requests that the clean-up needs',
  },
  {
    id: 'read-only-token',
    claim: 'A write with a read-only token is forbidden.',
    untried: 'it needs a second token',
  },
];
