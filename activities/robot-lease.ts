// The Robot ledger as annotations of the Lease `lotse-robot`.
import type { LeaseObject } from '../kube/lease.js';
import { ledgerSchema, type Ledger } from '../plan/robot-ledger.js';

export const ROBOT_LEASE = 'lotse-robot';

/** An RFC 3339 time. It stands apart so that a person can read it, set it or remove it. */
const NOT_BEFORE = 'lotse/not-before';
const LEDGER = 'lotse/ledger';

export function readLedger({ metadata: { annotations = {} } }: LeaseObject): Ledger {
  const ledger = parseLedger(annotations[LEDGER] ?? '{}');
  const until = Date.parse(annotations[NOT_BEFORE] ?? '');
  if (Number.isNaN(until)) return { ...ledger, hold: undefined };
  return {
    ...ledger,
    hold: ledger.hold?.until === until ? ledger.hold : { until, cause: `the Lease ${ROBOT_LEASE} says to wait` },
  };
}

export function withLedger(lease: LeaseObject, ledger: Ledger): LeaseObject {
  const others = Object.entries(lease.metadata.annotations ?? {}).filter(([key]) => key !== NOT_BEFORE);
  const annotations = {
    ...Object.fromEntries(others),
    ...(ledger.hold && { [NOT_BEFORE]: new Date(ledger.hold.until).toISOString() }),
    [LEDGER]: JSON.stringify(ledger),
  };
  return { ...lease, metadata: { ...lease.metadata, annotations } };
}

function parseLedger(text: string): Ledger {
  try {
    return ledgerSchema.parse(JSON.parse(text));
  } catch {
    return ledgerSchema.parse({});
  }
}
