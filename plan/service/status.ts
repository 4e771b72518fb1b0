import { isDeepStrictEqual } from 'node:util';
import type { LoadBalancer, Target } from '../../hetzner/load-balancer.js';
import type { ServicePatch } from '../../kube/cluster.js';
import type { Condition, Ingress, Service } from '../../kube/objects.js';
import { quote, SEVERITIES, type Problem } from '../problem.js';
import type { ServiceChange } from './changes.js';
import { addressCondition, ADDRESSES_CONDITION, isEmpty } from './address/record.js';
import { HAND_OVER_CONDITION, handOverCondition } from './hand-over-record.js';
import { recordCondition } from './record.js';
import { isListenerOf, type Spec } from './spec.js';

export const SERVED_CONDITION = 'lotse/Served';

/** The reason of a Service whose load balancer works, while its settings leave it no address to show. */
export const NO_ADDRESS = 'NoAddressToPublish';

export const HEALTHY_CONDITION = 'lotse/Healthy';

export interface Health {
  /** A target counts as healthy if it is so on every port of the Service. */
  targets: { healthy: number; total: number };
  condition: Condition;
  /** The ports with a healthy target, and those that surely have none. A port whose checks are still to run is in neither. */
  up: number[];
  down: number[];
}

/** Where one of the Service's addresses is. */
export interface Holding {
  ip: string;
  node?: string;
  /** Why no traffic gets through. A Node that is only cordoned or no longer selected still serves. */
  fault?: string;
}

export function describeHolding({ ip, node, fault }: Holding): string {
  return `${ip} ${fault ?? (node ? `is on Node ${node}` : 'was served when last seen')}`;
}

/** Says whether the Service is served, and why not or only in part. Its reason is that of the workflow's state. */
export function servedCondition(
  spec: Spec,
  loadBalancer: LoadBalancer | undefined,
  problems: Problem[],
  holdings: Holding[] = [],
): Condition {
  const listens = loadBalancer?.listeners.some(
    (listener) =>
      isListenerOf(spec, listener) && spec.service.ports.some(({ nodePort }) => nodePort === listener.destinationPort),
  );
  const lacksNodes = problems.some(({ reason }) => reason === 'UnAvailableLoadBalancer');
  const isUnmatched = ({ kind, health }: Target): boolean => kind === 'selector' && lacksNodes && !health?.length;
  const isHidden = problems.some(({ reason }) => reason === NO_ADDRESS);
  const isBalanced = listens === true && !isHidden && !loadBalancer?.targets.every(isUnmatched);
  const isServed = isBalanced || holdings.some(({ fault }) => !fault);
  const ranked = problems.toSorted((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity));
  const served = isBalanced && loadBalancer ? [`Served by load balancer ${quote(loadBalancer.name)}`] : [];
  return {
    type: SERVED_CONDITION,
    status: isServed ? 'True' : 'False',
    reason: ranked[0]?.reason ?? (isServed ? 'Served' : 'NotServed'),
    // Half of a surrogate pair would be stored as something else, and so be written again at every pass.
    message: [...served, ...holdings.map(describeHolding), ...ranked.map(({ message }) => message)]
      .join('. ')
      .slice(0, 4096)
      .replace(/\p{Cs}/gu, ''),
  };
}

export function isShownServed({ conditions }: Service): boolean {
  return conditions.some(({ type, status }) => type === SERVED_CONDITION && status === 'True');
}

/** `ingress` is undefined where the addresses should stay as they are. */
export function planStatus(service: Service, condition: Condition, ingress?: Ingress[]): ServiceChange[] {
  const setConditions = differs(service, condition) ? [condition] : [];
  // An API server older than 1.30 drops ipMode.
  const comparable = (entries: Ingress[]): unknown[] =>
    entries.map(({ ip, hostname, ipMode }, index) => [ip, hostname, service.ingress[index]?.ipMode && ipMode]);
  if (ingress && !isDeepStrictEqual(comparable(ingress), comparable(service.ingress))) {
    return [{ kind: 'publish', patch: { ingress, setConditions } }];
  }
  return setConditions.length > 0 ? [{ kind: 'note', patch: { setConditions } }] : [];
}

/** All that Lotse keeps in a Service's conditions for its own use. */
export type Records = Pick<Spec, 'record' | 'addressRecord' | 'handOver'>;

export function planRecords(spec: Spec, changed: Partial<Records>): ServiceChange[] {
  const records = { ...spec, ...changed };
  const isKnown = isDeepStrictEqual(conditionsOf(records), conditionsOf(spec));
  return isKnown ? [] : [{ kind: 'note', patch: patchOfRecords(spec.service, records) }];
}

/** One patch for all that differs, so that no crash leaves one record ahead of the others. */
export function patchOfRecords(service: Service, records: Records): ServicePatch {
  const conditions = conditionsOf(records);
  const isAmong = (list: Condition[], type: string): boolean => list.some((one) => one.type === type);
  return {
    setConditions: conditions.filter((condition) => differs(service, condition)),
    removeConditions: [ADDRESSES_CONDITION, HAND_OVER_CONDITION].filter(
      (type) => isAmong(service.conditions, type) && !isAmong(conditions, type),
    ),
  };
}

function conditionsOf({ record, addressRecord, handOver }: Records): Condition[] {
  return [
    recordCondition(record),
    ...(isEmpty(addressRecord) ? [] : [addressCondition(addressRecord)]),
    ...(handOver ? [handOverCondition(handOver)] : []),
  ];
}

function differs({ conditions }: Service, condition: Condition): boolean {
  return !conditions.some((current) => isDeepStrictEqual(current, condition));
}
