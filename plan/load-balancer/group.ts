// The Services behind one load balancer. Most groups have one member; sharing is the same plan with more.
import { isDeepStrictEqual } from 'node:util';
import { blocked, quote, type Problem } from '../problem.js';
import { annotations, declared, type AnnotationName, type Options, type Scope } from './annotations.js';
import { byAge, sharers } from './ownership.js';
import { defaultOptions, type Spec } from './spec.js';
import type { World } from './world.js';

export interface Group {
  /** The Service that is being planned for. Problems are reported from its point of view. */
  subject: Spec;
  /** Oldest first. */
  members: Spec[];
  eldest: Spec;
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

export function groupOf(subject: Spec, world: World): Group {
  const { shared, guest } = subject.options;
  const others = shared ? sharers(shared, subject.service.namespace, world) : [];
  const members = [subject, ...others.filter(({ service }) => service.uid !== subject.service.uid)].sort(byAge);

  const problems: Problem[] = [];
  const annotated = agreedSettings(subject, members, problems);
  const invalid = invalidScopes(subject, members, problems);
  const options = { ...defaultOptions(world.policy), ...annotated };
  const eldest = members[0] ?? subject;
  return { subject, members, eldest, isGuest: guest === true, annotated, options, invalid, problems };
}

/** The group with another record for its subject. */
export function withRecord(group: Group, record: Spec['record']): Group {
  const subject = { ...group.subject, record };
  const members = group.members.map((member) => (member === group.subject ? subject : member));
  return { ...group, subject, members, eldest: members[0] ?? subject };
}

/** Of the members that set an annotation, the oldest has the say. */
function agreedSettings(subject: Spec, members: Spec[], problems: Problem[]): Options {
  const options: Options = {};
  for (const [name, { key }] of common) {
    const winner = members.find(({ annotated }) => annotated[name] !== undefined);
    if (!winner) continue;
    Object.assign(options, { [name]: winner.annotated[name] });
    const own = subject.annotated[name];
    if (own !== undefined && !isDeepStrictEqual(own, winner.annotated[name])) {
      const message = `${key} is ignored, for the older Service ${winner.service.key} sets it to ${quote(winner.service.annotations[key] ?? '')}: make them agree`;
      problems.push(blocked('SharedSettingConflict', message));
    }
  }
  return options;
}

function invalidScopes(subject: Spec, members: Spec[], problems: Problem[]): Set<Scope> {
  const invalid = new Set(subject.invalid.map((name) => annotations[name].scope));
  // Another member's bad value matters only where that member may have had the say.
  for (const [index, member] of members.entries()) {
    const hadSay = (name: AnnotationName): boolean =>
      !members.slice(0, index).some(({ annotated }) => name in annotated);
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
