import { createHash, randomUUID } from 'node:crypto';
import type { Logger } from 'pino';
import { z } from 'zod';
import { messageOf } from '../lib/errors.js';
import { HOUR } from '../lib/time.js';
import { isKubeError, path, type KubeApi } from './api.js';

export interface EventSubject {
  apiVersion: string;
  kind: string;
  name: string;
  namespace?: string;
  uid?: string;
}

export interface KubeEvent {
  type: 'Normal' | 'Warning';
  component: string;
  reason: string;
  message: string;
}

/** How long the API server keeps an Event by default. */
const EVENT_TTL = HOUR;

/** Writes Events, and logs them. An Event that cannot be written fails no work. */
export class Events {
  private readonly reportedAt = new Map<string, number>();

  constructor(
    private readonly api: KubeApi,
    private readonly log: Logger,
  ) {}

  /** For something that happened. */
  async record(subject: EventSubject, event: KubeEvent): Promise<void> {
    await this.create(subject, event, randomUUID().slice(-12));
  }

  /** For something that stays so. The Event's name follows from its content, so not even a restart repeats it. */
  async report(subject: EventSubject, event: KubeEvent): Promise<void> {
    const content = [subject.uid, subject.name, event.reason, event.message].join('\n');
    const id = createHash('sha256').update(content).digest('hex').slice(0, 16);
    for (const [known, at] of this.reportedAt) {
      if (at > Date.now() - EVENT_TTL) break;
      this.reportedAt.delete(known);
    }
    if (this.reportedAt.has(id)) return;
    this.reportedAt.set(id, Date.now());
    if (!(await this.create(subject, event, id))) this.reportedAt.delete(id);
  }

  private async create(subject: EventSubject, event: KubeEvent, id: string): Promise<boolean> {
    const { type, component, reason, message } = event;
    const { kind, name, namespace } = subject;
    this.log[type === 'Warning' ? 'warn' : 'info']({ kind, namespace, name, reason }, message);
    const now = new Date();
    const body = {
      metadata: { name: `${name.slice(0, 230).replace(/[.-]+$/, '')}.${id}` },
      involvedObject: subject,
      type,
      reason,
      message: message.slice(0, 1024),
      source: { component },
      reportingComponent: component,
      firstTimestamp: now,
      lastTimestamp: now,
      count: 1,
    };
    try {
      const url = path`/api/v1/namespaces/${namespace ?? 'default'}/events`;
      await this.api.send({ method: 'POST', path: url, body }, z.unknown());
      return true;
    } catch (error) {
      if (isKubeError(error, 409)) return true;
      this.log.warn({ kind, namespace, name, reason, error: messageOf(error) }, 'Could not write an Event');
      return false;
    }
  }
}
