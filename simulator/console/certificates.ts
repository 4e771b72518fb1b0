import {
  beginIssuance,
  certificates,
  endIssuance,
  placeholderContents,
  requireUnused,
  unissued,
  usualIssuanceFailure,
  type Certificate,
} from '../cloud/certificates.js';
import type { Labels } from '../cloud/labels.js';
import type { Project } from '../cloud/project.js';
import type { CertificateRecord, Failure } from '../cloud/records.js';
import type { Settings } from '../settings.js';
import { Resources, type Ref } from './resources.js';

export interface CertificateSeed {
  name: string;
  id?: number;
  labels?: Labels;
  /** By default `uploaded`. */
  type?: CertificateRecord['type'];
  domain_names?: string[];
  /** Of a managed one. By default `completed`. */
  issuance?: Settings['issuance'];
}

export class Certificates extends Resources<CertificateRecord, Certificate> {
  constructor(project: Project) {
    super(project, certificates);
  }

  add({ name, id, labels, type = 'uploaded', domain_names = ['example.com'], issuance }: CertificateSeed): Certificate {
    const identity = this.project.identity(this.project.certificates, name, labels);
    const certificate = { ...identity, type, domain_names, status: null, ...unissued };
    if (type === 'uploaded') Object.assign(certificate, placeholderContents(identity.id));
    else if (issuance === 'pending') beginIssuance(certificate);
    else endIssuance(certificate, issuance === 'failed' ? usualIssuanceFailure : undefined);
    return this.store(certificate, id);
  }

  complete(ref: Ref): Certificate {
    return this.settle(ref);
  }

  fail(ref: Ref, error: Failure = usualIssuanceFailure): Certificate {
    return this.settle(ref, error);
  }

  remove(ref: Ref): void {
    const { id } = this.record(ref);
    requireUnused(this.project, id);
    this.project.certificates.remove(id);
  }

  private settle(ref: Ref, error?: Failure): Certificate {
    return this.edit(ref, (certificate) => {
      const action = this.project.actions.runningOn({ id: certificate.id, type: 'certificate' });
      if (action) this.project.actions.end(action, error);
      else endIssuance(certificate, error);
    });
  }
}
