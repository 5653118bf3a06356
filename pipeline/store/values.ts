import {
  type DuckDBAppender,
  type DuckDBConnection,
  DuckDBDecimalValue,
  type DuckDBResult,
  DuckDBTimestampValue,
  type DuckDBValue,
  type DuckDBValueConverter,
  type Json,
  JsonDuckDBValueConverter,
} from '@duckdb/node-api';
import { wellFormed } from '../../common/text.ts';

/** Runs one query. Integers come back as numbers, timestamps as ISO text and JSON columns parsed. */
export type Select = <Row>(sql: string, parameters?: DuckDBValue[] | Record<string, DuckDBValue>) => Promise<Row[]>;

const plain: DuckDBValueConverter<Json> = (value, type) => {
  if (typeof value === 'bigint') return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
  if (typeof value !== 'object' || value === null) return value;
  if (value instanceof DuckDBDecimalValue) return value.toDouble();
  if (value instanceof DuckDBTimestampValue && value.isFinite)
    return new Date(Number(value.micros / 1000n)).toISOString();
  return JsonDuckDBValueConverter(value, type, plain);
};

export async function rowsOf(result: DuckDBResult): Promise<Record<string, unknown>[]> {
  const names = result.deduplicatedColumnNames();
  const blank = Object.fromEntries(names.map((name) => [name, null]));
  const rows: Record<string, unknown>[] = [];
  for await (const chunk of result) {
    const added = Array.from({ length: chunk.rowCount }, (): Record<string, unknown> => ({ ...blank }));
    names.forEach((name, column) => {
      const [vector, type] = [chunk.getColumnVector(column), result.columnType(column)];
      const json = type.alias === 'JSON';
      added.forEach((row, index) => {
        const value = vector.getItem(index);
        if (value !== null) row[name] = json ? JSON.parse(value as string) : plain(value, type, plain);
      });
    });
    rows.push(...added);
  }
  return rows;
}

export function selectOn(connection: DuckDBConnection): Select {
  return async <Row>(...query: Parameters<Select>) => (await rowsOf(await connection.run(...query))) as Row[];
}

function appendValue(appender: DuckDBAppender, value: unknown): void {
  if (value === null || value === undefined) appender.appendNull();
  else if (typeof value === 'string') appender.appendVarchar(value);
  else if (typeof value === 'number') appender.appendDouble(value);
  else if (typeof value === 'boolean') appender.appendBoolean(value);
  else appender.appendVarchar(JSON.stringify(value, (_, part) => (typeof part === 'string' ? wellFormed(part) : part)));
}

/** Adds rows to tables in one transaction. Properties that are no column are ignored. */
export async function appendRows(
  connection: DuckDBConnection,
  tables: Record<string, Iterable<object> | undefined>,
): Promise<void> {
  await connection.run('BEGIN');
  for (const [table, rows = []] of Object.entries(tables)) {
    const columns = (await connection.run(`FROM ${table} LIMIT 0`)).columnNames();
    const appender = await connection.createAppender(table);
    try {
      for (const row of rows) {
        for (const column of columns) appendValue(appender, (row as Record<string, unknown>)[column]);
        appender.endRow();
      }
      appender.flushSync();
    } catch (error) {
      appender.clear();
      throw error;
    } finally {
      // An open appender would keep the file locked after its database is closed.
      appender.closeSync();
    }
  }
  await connection.run('COMMIT');
}
