// The Services behind one load balancer. Most groups have one member; sharing is the same plan with more.
import { isDeepStrictEqual } from 'node:util';
import { blocked, quote, some, warning, type Problem } from '../../problem.js';
import { annotations, declared, type AnnotationName, type Options, type Scope } from '../annotations.js';
import { byAge, defaultOptions, wantsLoadBalancer, type Spec } from '../spec.js';
import type { OwnershipView } from '../world.js';
import { mayShare, sharers } from './ownership.js';

export interface Group {
  /** The Service that is being planned for. Problems are reported from its point of view. */
  subject: Spec;
  /** Oldest first. */
  members: Spec[];
  oldest: Spec;
  isGuest: boolean;
  /** The settings of the load balancer as a whole, from annotations alone. */
  annotated: Options;
  /** With the operator's defaults beneath. */
  options: Options;
  /** The scopes in which some member has a bad value. */
  invalid: Set<Scope>;
  problems: Problem[];
}

const common = declared.filter(([, { scope }]) => ['identity', 'balancer', 'targets'].includes(scope));

/** Without these, all Nodes are targets. A newer member that set one would take targets from the oldest. */
const OLDEST_ONLY: AnnotationName[] = ['nodeSelector', 'targetSelector'];

export function groupOf(subject: Spec, world: OwnershipView): Group {
  const { shared, guest } = subject.options;
  const others = shared ? sharers(shared, subject.service.namespace, world) : [];
  const members = [subject, ...others.filter(({ service }) => service.uid !== subject.service.uid)].sort(byAge);

  const problems = namesakeWarnings(subject, world);
  const annotated = agreedSettings(subject, members, problems);
  const invalid = invalidScopes(subject, members, problems);
  const options = { ...defaultOptions(world.policy), ...annotated };
  const oldest = members[0] ?? subject;
  return { subject, members, oldest, isGuest: guest === true, annotated, options, invalid, problems };
}

/** The group with another record for its subject. */
export function withRecord(group: Group, record: Spec['record']): Group {
  const subject = { ...group.subject, record };
  const members = group.members.map((member) => (member === group.subject ? subject : member));
  return { ...group, subject, members, oldest: members[0] ?? subject };
}

function hasSay({ annotated }: Spec, name: AnnotationName): boolean {
  return name in annotated || OLDEST_ONLY.includes(name);
}

/** Of the members that have a say in an annotation, the oldest wins. */
function agreedSettings(subject: Spec, members: Spec[], problems: Problem[]): Options {
  const options: Options = {};
  for (const [name, { key }] of common) {
    const winner = members.find((member) => hasSay(member, name));
    if (!winner) continue;
    const [own, agreed] = [subject.annotated[name], winner.annotated[name]];
    if (agreed !== undefined) Object.assign(options, { [name]: agreed });
    // An empty selector is as good as none.
    if (own === undefined || isDeepStrictEqual(own, agreed ?? [])) continue;
    const text = winner.settings.find((setting) => setting.key === key)?.text;
    const choice = text === undefined ? 'does not set it' : `sets it to ${quote(text)}`;
    const message = `${key} is ignored, for the older Service ${winner.service.key} ${choice}: make them agree`;
    problems.push(blocked('SharedSettingConflict', message));
  }
  return options;
}

/** The same name in a namespace that may not share means a second load balancer, and a second bill. */
function namesakeWarnings(
  { options: { shared }, service }: Spec,
  world: Pick<OwnershipView, 'specs' | 'policy'>,
): Problem[] {
  if (!shared) return [];
  const { specs, policy } = world;
  const namespaces = specs
    .filter((other) => other.options.shared === shared && wantsLoadBalancer(other.service, policy))
    .map((other) => other.service.namespace)
    .filter((namespace) => !mayShare(service.namespace, namespace, policy));
  if (namespaces.length === 0) return [];
  const message = `${annotations.shared.key} is ${quote(shared)} in namespace ${some([...new Set(namespaces)].sort())} too, but that is another load balancer: list the namespaces in LOTSE_SHARED_NAMESPACES to share one, or choose another name`;
  return [warning('SharedNameInOtherNamespace', message)];
}

function invalidScopes(subject: Spec, members: Spec[], problems: Problem[]): Set<Scope> {
  const invalid = new Set(subject.invalid.map((name) => annotations[name].scope));
  // Another member's bad value matters only where that member may have had the say.
  for (const [index, member] of members.entries()) {
    const hadSay = (name: AnnotationName): boolean => !members.slice(0, index).some((older) => hasSay(older, name));
    for (const name of member === subject || !member.record.loadBalancer ? [] : member.invalid.filter(hadSay)) {
      const { key, scope } = annotations[name];
      if (scope !== 'balancer' && scope !== 'targets') continue;
      invalid.add(scope);
      const message = `Service ${member.service.key} has a bad ${key}, so the load balancer's ${scope === 'targets' ? scope : 'settings'} stay as they are: correct it there`;
      problems.push(blocked('SharedSettingInvalid', message));
    }
  }
  return invalid;
}
