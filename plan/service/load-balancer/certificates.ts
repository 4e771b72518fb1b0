import { createHash } from 'node:crypto';
import type { Certificate } from '../../../hetzner/resources.js';
import { failed, quote, waiting, type Problem, type Wait } from '../../problem.js';
import { annotations } from '../annotations.js';
import type { CertificateChange, PassState } from '../changes.js';
import { isOwnedBy, OWNER_LABEL } from './ownership.js';
import type { AppliedRecord } from '../record.js';
import type { PortSpec, Spec } from '../spec.js';
import type { World } from '../world.js';

const STAGING_LABEL = 'HC-Use-Staging-CA';
const MINUTE = 60_000;
/** Between two looks at a certificate that is being issued. */
const LONGEST_GAP = 5 * MINUTE;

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
  world: World,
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

export function planManagedCertificate(spec: Spec, world: World, pass?: PassState): CertificatePlan {
  const { options, service, record } = spec;
  const ours = world.certificates.filter((certificate) => certificate.managed && isOwnedBy(certificate, spec));
  const plan: CertificatePlan = { changes: [], record: record.certificate ?? { failures: 0 }, problems: [] };

  if (!spec.ports.some((port) => port.options.protocol === 'https' && port.options.certificateType === 'managed')) {
    // One that HCCM left behind waits for its Service to go.
    const leftOver = record.certificate ? ours : [];
    return { ...plan, changes: deleteUnused(leftOver), record: leftOver.length > 0 ? plan.record : undefined };
  }

  const name = options.certificateName || `ccm-managed-certificate-${service.uid}`;
  const domains = [...new Set(options.certificateDomains)].sort();
  const staging = options.certificateStaging === true;
  const namesake = world.certificates.find((certificate) => certificate.name === name);
  // A predecessor of this Service may have left the very certificate under the wanted name.
  const current = [...ours, ...(namesake?.managed ? [namesake] : [])].find(
    (certificate) =>
      certificate.domains
        .map((domain) => domain.toLowerCase())
        .sort()
        .join() === domains.join() && (certificate.labels[STAGING_LABEL] === 'true') === staging,
  );
  if (!current) {
    const suffix = createHash('sha256')
      .update([service.uid, staging, ...domains].join())
      .digest('hex')
      .slice(0, 8);
    const labels = { [OWNER_LABEL]: service.uid, ...(staging && { [STAGING_LABEL]: 'true' }) };
    const create = { kind: 'createCertificate', name: namesake ? `${name}-${suffix}` : name, domains, labels } as const;
    return { ...plan, changes: [create], record: { failures: 0 } };
  }

  plan.changes = deleteUnused(ours.filter((certificate) => certificate !== current));
  if (current.state === 'failed') return { ...plan, ...planRetry(current, record.certificate, world.now, pass) };
  if (current.state === 'pending') {
    const delay = Math.min(Math.max((world.now - current.createdAt) / 5, 2000), LONGEST_GAP);
    const message = `Hetzner is issuing the certificate for ${domains.join(', ')}`;
    const problems = [waiting(waitFor('issuanceEnded'), 'CertificatePending', message, world.now + delay)];
    return { ...plan, record: { failures: plan.record?.failures ?? 0 }, problems };
  }
  // HCCM would request a second certificate if this one kept its stand-in name.
  if (!namesake) plan.changes.push({ kind: 'renameCertificate', certificate: current.id, name });
  return { ...plan, ready: current, record: { failures: 0 } };
}

/** Let's Encrypt allows five failed validations an hour, so the wait starts at a quarter of that and doubles. */
function planRetry(
  { id, name, error }: Certificate,
  before: AppliedRecord['certificate'],
  now: number,
  pass?: PassState,
): Partial<CertificatePlan> {
  const failures = before?.failures ?? 0;
  const hasRetried = pass?.done.some(({ kind }) => kind === 'retryCertificate');
  const record =
    before?.retryAt === undefined || (hasRetried && before.retryAt <= now)
      ? { failures: failures + 1, retryAt: now + Math.min(15 * 2 ** failures, 24 * 60) * MINUTE }
      : { failures, retryAt: before.retryAt };
  const message = `Hetzner could not issue certificate ${quote(name)}: ${error ?? 'no reason given'}. Mend that and send resync, or wait until ${new Date(record.retryAt).toISOString()}`;
  const isDue = !hasRetried && (record.retryAt <= now || pass?.retryNow);
  // If the retry is refused, the delay after a failure applies, and not a time that has already passed.
  const problem = isDue
    ? waiting(waitFor('issuanceEnded'), 'CertificateFailed', message, now + LONGEST_GAP)
    : waiting(waitFor('certificateRetryDue'), 'CertificateFailed', message, record.retryAt);
  const changes: CertificateChange[] = isDue ? [{ kind: 'retryCertificate', certificate: id, name }] : [];
  return { record, changes, problems: [{ ...problem, alarming: true }] };
}

function waitFor(condition: Wait['condition']): Wait {
  return { condition, operation: 'changeCertificate' };
}

export function deleteUnused(certificates: Certificate[]): CertificateChange[] {
  return certificates
    .filter(({ usedBy }) => usedBy.length === 0)
    .map(({ id, name }) => ({ kind: 'deleteCertificate', certificate: id, name }));
}
