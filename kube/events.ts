import { createHash, randomUUID } from 'node:crypto';
import { CoreV1Api, CoreV1Event } from '@kubernetes/client-node';
import type { Logger } from 'pino';
import { messageOf } from '../lib/errors.js';
import { printable } from '../lib/text.js';
import { MINUTE, monotonicNow } from '../lib/time.js';
import { asMerge, isKubeError, type KubeApi } from './api.js';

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

/** By default the API server drops an Event an hour after the last write to it. */
const RENEW_AFTER = 15 * MINUTE;
const MAX_MESSAGE_LENGTH = 1024;

/** Writes Events, and logs them. An Event that cannot be written fails no work. */
export class Events {
  private readonly core: CoreV1Api;
  /** By ID, oldest first: the reports that need no renewal yet. */
  private readonly writtenAt = new Map<string, number>();

  constructor(
    api: KubeApi,
    private readonly log: Logger,
  ) {
    this.core = api.client(CoreV1Api);
  }

  /** For something that happened. */
  async record(subject: EventSubject, event: KubeEvent): Promise<void> {
    await this.write(subject, event, randomUUID().slice(-12));
  }

  /**
   * For something that stays so: call it again while it does, and its one Event is kept from expiring.
   * The Event's name follows from its content, so not even a restart repeats it.
   */
  async report(subject: EventSubject, event: KubeEvent): Promise<void> {
    const content = [subject.uid, subject.name, event.reason, event.message].join('\n');
    const id = createHash('sha256').update(content).digest('hex').slice(0, 16);
    for (const [known, at] of this.writtenAt) {
      if (at > monotonicNow() - RENEW_AFTER) break;
      this.writtenAt.delete(known);
    }
    if (this.writtenAt.has(id)) return;
    this.writtenAt.set(id, monotonicNow());
    if (!(await this.write(subject, event, id))) this.writtenAt.delete(id);
  }

  /** Creates the Event, or renews it. False if it may expire before it is due again. */
  private async write(subject: EventSubject, event: KubeEvent, id: string): Promise<boolean> {
    const { type, component, reason } = event;
    const about = { kind: subject.kind, namespace: subject.namespace, name: subject.name, reason };
    const message = printable(event.message);
    this.log[type === 'Warning' ? 'warn' : 'info'](about, message);
    const namespace = subject.namespace ?? 'default';
    const name = `${subject.name.slice(0, 230).replace(/[.-]+$/, '')}.${id}`;
    const now = new Date();
    const body = Object.assign(new CoreV1Event(), {
      metadata: { name },
      involvedObject: subject,
      type,
      reason,
      message: message.slice(0, MAX_MESSAGE_LENGTH),
      source: { component },
      reportingComponent: component,
      firstTimestamp: now,
      lastTimestamp: now,
      count: 1,
    });
    try {
      return (await this.create(namespace, body)) || (await this.renew(namespace, name));
    } catch (error) {
      this.log.warn({ ...about, error: messageOf(error) }, 'Could not write an Event');
      return false;
    }
  }

  /** False if it exists. */
  private async create(namespace: string, body: CoreV1Event): Promise<boolean> {
    try {
      await this.core.createNamespacedEvent({ namespace, body });
      return true;
    } catch (error) {
      if (isKubeError(error, 409)) return false;
      throw error;
    }
  }

  private async renew(namespace: string, name: string): Promise<boolean> {
    try {
      await this.core.patchNamespacedEvent({ namespace, name, body: { lastTimestamp: new Date() } }, asMerge);
      return true;
    } catch (error) {
      // It has just expired, or the role only allows `create`. The first report after its expiry makes it anew.
      if (isKubeError(error, 403, 404)) return false;
      throw error;
    }
  }
}
