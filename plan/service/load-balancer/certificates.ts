import { createHash } from 'node:crypto';
import type { Certificate } from '../../../hetzner/resources.js';
import { HOUR, MINUTE, SECOND } from '../../../lib/time.js';
import { failed, quote, type Problem } from '../../problem.js';
import { advance, type Rollout, type Timer } from '../../rollout.js';
import { annotations } from '../annotations.js';
import type { CertificateChange, SyncProgress } from '../changes.js';
import { isOwnedBy, OWNER_LABEL } from '../labels.js';
import type { AppliedRecord } from '../record.js';
import type { PortSpec, Spec } from '../spec.js';
import type { BalancerView } from '../world.js';

const STAGING_LABEL = 'HC-Use-Staging-CA';
/** Between two looks at a certificate that is being issued. */
const LONGEST_GAP = 5 * MINUTE;
const LONGEST_BACK_OFF = 24 * HOUR;

export interface CertificatePlan {
  /** The managed certificate for the wanted domains, once it can serve. */
  ready?: Certificate;
  changes: CertificateChange[];
  record: AppliedRecord['certificate'];
  problems: Problem[];
}

/** Whether planning for this Service takes the project's certificates. */
export function usesCertificates({ ports, options, record }: Spec): boolean {
  const all = [options, ...ports.map((port) => port.options)];
  return record.certificate !== undefined || all.some((one) => one.certificates ?? one.certificateType === 'managed');
}

/** The certificates for an HTTPS port: their IDs, none named, or `later` if the port must stay as it is for now. */
export function certificatesFor(
  { options }: PortSpec,
  managed: CertificatePlan,
  world: Pick<BalancerView, 'certificates'>,
  problems: Problem[],
): number[] | 'later' | undefined {
  if (options.certificateType === 'managed') return managed.ready ? [managed.ready.id] : 'later';
  const ids: number[] = [];
  for (const reference of options.certificates ?? []) {
    const isId = /^\d+$/.test(reference);
    const id = world.certificates.find((one) => (isId ? one.id === Number(reference) : one.name === reference))?.id;
    if (id === undefined) {
      const message = `${annotations.certificates.key} names ${quote(reference)}, which the project lacks: upload it, or correct the name`;
      problems.push(failed('CertificateNotFound', message));
      return 'later';
    }
    ids.push(id);
  }
  return ids.length > 0 ? [...new Set(ids)] : undefined;
}

interface Situation {
  /** The certificate for the wanted domains, whatever its state. */
  current?: Certificate;
  request: CertificateChange & { kind: 'createCertificate' };
  /** The Service's other managed certificates. */
  former: Certificate[];
  /** The name that `current` should have, if that is free by now. */
  freeName?: string;
  /** Set after a failed issue. */
  retry?: { at: number; isDue: boolean };
  now: number;
}

/**
 * A managed certificate's domains cannot be edited, so it is replaced, and the old one serves until the new one can.
 * Hetzner shows how far that has come. So no phase is stored, and each plan goes through the table from the top.
 */
const changeCertificate: Rollout<Situation, CertificateChange, 'requesting' | 'retrying' | 'issuing' | 'retiring'> = {
  name: 'changeCertificate',
  phases: {
    requesting: { steps: ({ request }) => [request], isDone: ({ current }) => current !== undefined, next: 'retrying' },
    retrying: {
      steps: ({ current, retry }) =>
        current && retry?.isDue ? [{ kind: 'retryCertificate', certificate: current.id, name: current.name }] : [],
      isDone: ({ current }) => current?.state !== 'failed',
      next: 'issuing',
      report: waitForRetry,
    },
    issuing: {
      // One that was requested before the domains were edited again has never served.
      steps: ({ former }) => deleteUnused(former),
      isDone: ({ current }) => current?.state !== 'pending',
      next: 'retiring',
      report: waitForIssue,
    },
    // The listeners get the new certificate in this phase, which leaves the old one unused.
    retiring: {
      steps: ({ former, current, freeName: name }) => [
        ...deleteUnused(former),
        // HCCM would request a second certificate if this one kept its stand-in name.
        ...(current && name ? [{ kind: 'renameCertificate', certificate: current.id, name } as const] : []),
      ],
      isDone: ({ former, freeName }) => former.length === 0 && freeName === undefined,
      next: 'end',
    },
  },
};

export function planManagedCertificate(
  spec: Spec,
  { certificates, now }: Pick<BalancerView, 'certificates' | 'now'>,
  pass?: SyncProgress,
): CertificatePlan {
  const { options, service, record } = spec;
  const ours = certificates.filter((certificate) => certificate.managed && isOwnedBy(certificate, spec));
  if (!spec.ports.some((port) => port.options.protocol === 'https' && port.options.certificateType === 'managed')) {
    // One that HCCM left behind waits for its Service to go.
    const leftOver = record.certificate ? ours : [];
    return { changes: deleteUnused(leftOver), problems: [], record: leftOver[0] && record.certificate };
  }

  const name = options.certificateName || `ccm-managed-certificate-${service.uid}`;
  const namesake = certificates.find((certificate) => certificate.name === name);
  const request = requestFor(spec, name, namesake !== undefined);
  // A predecessor of this Service may have left the very certificate under the wanted name.
  const current = [...ours, ...(namesake?.managed ? [namesake] : [])].find((one) => meets(one, request));
  const backOff = current?.state === 'failed' ? backOffFor(record.certificate, now, pass) : undefined;
  const retry = backOff && {
    at: backOff.retryAt,
    isDue: !hasRetried(pass) && (backOff.retryAt <= now || pass?.retryNow === true),
  };

  const former = ours.filter((certificate) => certificate !== current);
  const situation = { current, request, former, freeName: namesake ? undefined : name, retry, now };
  const start = { phase: 'requesting', since: now };
  const { steps, problems } = advance(changeCertificate, start, situation, { now, timeout: Infinity });
  const isPending = current?.state === 'pending';
  return {
    ready: isPending || backOff ? undefined : current,
    changes: steps,
    problems,
    record: backOff ?? { failures: isPending ? (record.certificate?.failures ?? 0) : 0 },
  };
}

function requestFor({ options, service }: Spec, name: string, isNameTaken: boolean): Situation['request'] {
  const domains = [...new Set(options.certificateDomains)].sort();
  const staging = options.certificateStaging === true;
  const suffix = createHash('sha256')
    .update([service.uid, staging, ...domains].join())
    .digest('hex')
    .slice(0, 8);
  const labels = { [OWNER_LABEL]: service.uid, ...(staging && { [STAGING_LABEL]: 'true' }) };
  return { kind: 'createCertificate', name: isNameTaken ? `${name}-${suffix}` : name, domains, labels };
}

function meets({ domains, labels }: Certificate, request: Situation['request']): boolean {
  const sorted = domains.map((domain) => domain.toLowerCase()).sort();
  const isStaging = labels[STAGING_LABEL] === 'true';
  return sorted.join() === request.domains.join() && isStaging === STAGING_LABEL in request.labels;
}

function hasRetried(pass: SyncProgress | undefined): boolean {
  return pass?.done.some(({ kind }) => kind === 'retryCertificate') === true;
}

/** Let's Encrypt allows five failed validations an hour, so the wait starts at a quarter of an hour and doubles. */
function backOffFor(
  { failures, retryAt }: AppliedRecord['certificate'] = { failures: 0 },
  now: number,
  pass?: SyncProgress,
): { failures: number; retryAt: number } {
  // Only a clock that ran ahead can have stored a time beyond the longest wait.
  const isValid = retryAt !== undefined && retryAt <= now + LONGEST_BACK_OFF;
  if (isValid && !(hasRetried(pass) && retryAt <= now)) return { failures, retryAt };
  return { failures: failures + 1, retryAt: now + Math.min(15 * MINUTE * 2 ** failures, LONGEST_BACK_OFF) };
}

function waitForRetry({ current, retry, now }: Situation, timer: Timer): Problem | undefined {
  if (!current || !retry) return undefined;
  const message = `Hetzner could not issue certificate ${quote(current.name)}: ${current.error ?? 'no reason given'}. Mend that and send resync, or wait until ${new Date(retry.at).toISOString()}`;
  // If the retry is refused, the delay after a failure applies, and not a time that has already passed.
  return { ...timer.wait('CertificateFailed', message, retry.isDue ? now + LONGEST_GAP : retry.at), alarming: true };
}

function waitForIssue({ current, request, now }: Situation, timer: Timer): Problem {
  const delay = Math.min(Math.max((now - (current?.createdAt ?? now)) / 5, 2 * SECOND), LONGEST_GAP);
  const message = `Hetzner is issuing the certificate for ${request.domains.join(', ')}`;
  return timer.wait('CertificatePending', message, now + delay);
}

export function deleteUnused(certificates: Certificate[]): CertificateChange[] {
  return certificates
    .filter(({ usedBy }) => usedBy.length === 0)
    .map(({ id, name }) => ({ kind: 'deleteCertificate', certificate: id, name }));
}
