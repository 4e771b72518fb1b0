// The one list of kinds. The starter, the sweep, the commands and the metrics all learn of a kind from here.
import { autoscalerKind } from './autoscaler/kind.js';
import type { Kind } from './kind.js';
import { serviceKind } from './service/kind.js';
import { nodeKind } from './node/kind.js';
import { poolKind } from './pool/kind.js';
import { robotKind } from './robot/kind.js';
import { sweepKind } from './sweep/kind.js';

const all = [nodeKind, serviceKind, sweepKind, robotKind, autoscalerKind, poolKind] as const;

export const kinds: readonly Kind[] = all;

type Merged<List> = List extends readonly [Kind<infer A>, ...infer Rest] ? A & Merged<Rest> : unknown;

export type Activities = Merged<typeof all>;
