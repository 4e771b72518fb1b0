import { z } from 'zod';

/** In the currency of the project's owner, without and with VAT. */
export interface Price {
  net: number;
  gross: number;
}

const decimal = z
  .string()
  .regex(/^\d+(\.\d+)?$/)
  .transform(Number);

/** By location. An odd price is left out, so that it never makes the record around it unreadable. */
export const monthlyPricesSchema: z.ZodType<Partial<Record<string, Price>>> = z
  .array(
    z
      .object({ location: z.string(), price_monthly: z.object({ net: decimal, gross: decimal }) })
      .optional()
      .catch(undefined),
  )
  .catch([])
  .transform((prices) =>
    Object.fromEntries(prices.flatMap((one) => (one ? [[one.location, one.price_monthly] as const] : []))),
  );
