// Where a type of server is offered, until when, and at what price.
import { z } from 'zod';
import { monthlyPricesSchema, type Price } from './prices.js';

/** A server type in one location. */
export interface Availability {
  location: string;
  /** False while Hetzner has none to give, which passes. It is known to be wrong at times, in both directions. */
  inStock: boolean;
  /** Set once the type is deprecated there. From then on it is gone for good. */
  unavailableAfter?: number;
  monthlyPrice?: Price;
}

export interface ServerType {
  name: string;
  locations: Availability[];
}

const availabilitySchema = z.object({
  name: z.string(),
  available: z.boolean().nullish(),
  deprecation: z.object({ unavailable_after: z.string().transform(Date.parse).pipe(z.number()) }).nullish(),
});

export const serverTypeSchema: z.ZodType<ServerType> = z
  .object({ name: z.string(), locations: z.array(availabilitySchema), prices: monthlyPricesSchema })
  .transform(({ name, locations, prices }) => ({
    name,
    locations: locations.map(({ name: location, available, deprecation }) => ({
      location,
      inStock: available ?? true,
      unavailableAfter: deprecation?.unavailable_after,
      monthlyPrice: prices[location],
    })),
  }));
