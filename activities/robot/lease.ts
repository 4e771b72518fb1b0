// The Robot ledger as annotations of the Lease `lotse-robot`.
import { z } from 'zod';
import type { Lease, LeaseObject } from '../../kube/lease.js';
import { quote } from '../../plan/problem.js';
import { holdsOf, ledgerSchema, longest, withHolds, type Hold, type Ledger } from '../../plan/robot-ledger.js';

export const ROBOT_LEASE = 'lotse-robot';

export type LedgerLease = Pick<Lease, 'namespace' | 'name' | 'read' | 'write'>;

/**
 * An RFC 3339 time: the end of the longest hold. It stands apart so that a person can read it, set it or remove it.
 * A time that a person has set replaces the ledger's holds and bars every call.
 */
const NOT_BEFORE = 'lotse/not-before';
const LEDGER = 'lotse/ledger';

const timeSchema = z.iso.datetime({ offset: true });

/** Throws if the time is unreadable: whoever wrote it wanted Robot left alone. */
export function readLedger({ metadata: { annotations = {} } }: LeaseObject): Ledger {
  const ledger = parseLedger(annotations[LEDGER]);
  const notBefore = annotations[NOT_BEFORE];
  if (notBefore === undefined) return withHolds(ledger, []);
  if (!timeSchema.safeParse(notBefore).success) {
    throw new Error(
      `${NOT_BEFORE} on the Lease ${ROBOT_LEASE} is ${quote(notBefore)}, so Robot is not called: remove it, or set a time such as 2030-01-31T18:00:00Z`,
    );
  }
  const until = Date.parse(notBefore);
  if (longest(holdsOf(ledger))?.until === until) return ledger;
  return withHolds(ledger, [{ until, cause: `the Lease ${ROBOT_LEASE} says to wait`, isManual: true }]);
}

/** If the Lease has recorded a hold, its time is the last word, for a person may since have moved or removed it. */
export function hasRecorded({ metadata }: LeaseObject, hold: Hold): boolean {
  return holdsOf(parseLedger(metadata.annotations?.[LEDGER])).some(({ until }) => until === hold.until);
}

export function withLedger(lease: LeaseObject, ledger: Ledger): LeaseObject {
  const others = Object.entries(lease.metadata.annotations ?? {}).filter(([key]) => key !== NOT_BEFORE);
  const hold = longest(holdsOf(ledger));
  const annotations = {
    ...Object.fromEntries(others),
    ...(hold && { [NOT_BEFORE]: new Date(hold.until).toISOString() }),
    [LEDGER]: JSON.stringify(ledger),
  };
  return { ...lease, metadata: { ...lease.metadata, annotations } };
}

function parseLedger(text = '{}'): Ledger {
  try {
    return ledgerSchema.parse(JSON.parse(text));
  } catch {
    return ledgerSchema.parse({});
  }
}
