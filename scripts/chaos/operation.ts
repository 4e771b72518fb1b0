import { KubeError } from '../stack/kube-rest.js';
import type { Stack } from '../stack/index.js';
import type { Intent } from './intent.js';
import type { Random } from './random.js';

export interface Scene {
  stack: Stack;
  intent: Intent;
  random: Random;
  /** A number that no earlier call gave. */
  serial: () => number;
}

export interface Step {
  about: string;
  /** Tells Kubernetes. It is repeated while the API server is away, so it must be safe to repeat. */
  tell?: () => Promise<unknown>;
}

export interface Operation {
  name: string;
  weight: number;
  /** Changes the intent and Hetzner's side at once. Undefined if there is nothing to do it to. */
  begin: (scene: Scene) => Step | undefined;
}

/** Takes a refusal with this status for a sign that the work is done already. */
export async function unless<T>(status: number, request: Promise<T>): Promise<T | undefined> {
  try {
    return await request;
  } catch (error) {
    if (error instanceof KubeError && error.status === status) return undefined;
    throw error;
  }
}
