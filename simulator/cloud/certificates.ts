import { createHash, createPrivateKey, X509Certificate } from 'node:crypto';
import { z } from 'zod';
import { timestamp, type Job, type Reference } from './actions.js';
import type { Endpoints } from './call.js';
import { ApiError, invalid, parse } from './errors.js';
import { labelsSchema } from './labels.js';
import { certificatesOf } from './listeners.js';
import type { Project } from './project.js';
import type { CertificateRecord, Failure } from './records.js';
import { readEndpoints, resourceName, updateEndpoint, type Kind } from './resource-endpoints.js';

export interface Certificate extends CertificateRecord {
  used_by: Reference[];
}

type Contents = Pick<CertificateRecord, 'certificate' | 'fingerprint' | 'not_valid_before' | 'not_valid_after'>;

const validityMs = 90 * 24 * 3_600_000;
const commonSchema = z.object({
  name: resourceName,
  labels: labelsSchema.optional(),
  type: z.enum(['uploaded', 'managed']).default('uploaded'),
});
const uploadSchema = z.object({ certificate: z.string(), private_key: z.string() });
const domainName = z.string().regex(/^(\*\.)?([a-z\d]([a-z\d-]*[a-z\d])?\.)+[a-z\d-]+$/i);
const managedSchema = z.object({ domain_names: z.array(domainName).min(1) });

export const usualIssuanceFailure: Failure = { code: 'dns_zone_not_found', message: 'DNS zone not found' };
export const unissued: Contents = {
  certificate: null,
  fingerprint: null,
  not_valid_before: null,
  not_valid_after: null,
};

function usersOf(project: Project, id: number): Reference[] {
  const users = project.loadBalancers.all().filter(({ services }) => certificatesOf(services).has(id));
  return users.map((user) => ({ id: user.id, type: 'load_balancer' }));
}

export const certificates: Kind<CertificateRecord, Certificate> = {
  name: 'certificate',
  of: (project) => project.certificates,
  view: (project, certificate) => ({ ...certificate, used_by: usersOf(project, certificate.id) }),
};

/** Has the shape of an issued certificate, but no real one inside. */
export function placeholderContents(id: number): Contents {
  const digest = createHash('sha256').update(String(id)).digest();
  return {
    certificate: `-----BEGIN CERTIFICATE-----\n${digest.toString('base64')}\n-----END CERTIFICATE-----\n`,
    fingerprint: digest.toString('hex').replace(/..(?!$)/g, '$&:'),
    not_valid_before: timestamp(),
    not_valid_after: timestamp(Date.now() + validityMs),
  };
}

export function beginIssuance(certificate: CertificateRecord): void {
  certificate.status = { issuance: 'pending', renewal: 'unavailable', error: null };
}

export function endIssuance(certificate: CertificateRecord, error?: Failure): void {
  certificate.status = error
    ? { issuance: 'failed', renewal: 'unavailable', error }
    : { issuance: 'completed', renewal: 'scheduled', error: null };
  Object.assign(certificate, error ? unissued : placeholderContents(certificate.id));
}

export function requireUnused(project: Project, id: number): void {
  if (usersOf(project, id).length > 0) throw new ApiError('service_error', 'certificate still in use');
}

function issuanceJob(project: Project, certificate: CertificateRecord, command: string): Job {
  const { issuance } = project.account.settings;
  return {
    command,
    subject: { id: certificate.id, type: 'certificate' },
    error: issuance === 'failed' ? usualIssuanceFailure : undefined,
    until: issuance === 'pending' ? new Promise(() => undefined) : undefined,
    onEnd: (error) => endIssuance(certificate, error),
  };
}

function readPair(pem: string, key: string): X509Certificate | undefined {
  try {
    const x509 = new X509Certificate(pem);
    return x509.checkPrivateKey(createPrivateKey(key)) ? x509 : undefined;
  } catch {
    return undefined;
  }
}

function readUpload(body: unknown): Contents & { domain_names: string[] } {
  const { certificate, private_key } = parse(uploadSchema, body);
  const x509 = readPair(certificate, private_key);
  if (!x509) throw invalid('certificate', 'must be a PEM certificate with its private key');
  const names = `${x509.subject}\n${x509.subjectAltName ?? ''}`.match(/(?<=CN=|DNS:)[^,\n]+/g) ?? [];
  return {
    certificate,
    domain_names: [...new Set(names)],
    fingerprint: x509.fingerprint256.toLowerCase(),
    not_valid_before: timestamp(Date.parse(x509.validFrom)),
    not_valid_after: timestamp(Date.parse(x509.validTo)),
  };
}

export const certificateEndpoints: Endpoints = {
  ...readEndpoints(certificates, ['type']),
  ...updateEndpoint(certificates),

  'POST /certificates': (call) => {
    const { project, body } = call;
    const { name, labels, type } = parse(commonSchema, body);
    const contents = type === 'managed' ? { ...unissued, ...parse(managedSchema, body) } : readUpload(body);
    const certificate = { ...project.identity(project.certificates, name, labels), type, ...contents, status: null };
    const store = (): void => project.certificates.add(certificate);
    let action = null;
    if (type === 'managed') {
      beginIssuance(certificate);
      action = call.act(issuanceJob(project, certificate, 'create_certificate'), store);
    } else {
      call.write(store);
    }
    return { status: 201, body: { certificate: certificates.view(project, certificate), action } };
  },

  'POST /certificates/{id}/actions/retry': (call) => {
    const certificate = call.project.certificates.get(call.id);
    if (certificate.status?.issuance !== 'failed') throw invalid('id', 'only a failed issuance can be retried');
    const action = call.act(issuanceJob(call.project, certificate, 'issue_certificate'), () =>
      beginIssuance(certificate),
    );
    return { status: 201, body: { action } };
  },

  'DELETE /certificates/{id}': (call) => {
    const { id } = call.project.certificates.get(call.id);
    requireUnused(call.project, id);
    call.write(() => call.project.certificates.remove(id));
    return { status: 204 };
  },
};
