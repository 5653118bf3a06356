import {
  type DuckDBAppender,
  type DuckDBConnection,
  type DuckDBType,
  DuckDBTypeId,
  type DuckDBValue,
} from '@duckdb/node-api';

/** Runs one query. Integers come back as numbers, timestamps as ISO text and JSON columns parsed. */
export type Select = <Row>(sql: string, parameters?: DuckDBValue[] | Record<string, DuckDBValue>) => Promise<Row[]>;

function readerOf(type: DuckDBType): (value: NonNullable<DuckDBValue>) => unknown {
  if (type.alias === 'JSON') return (value) => JSON.parse(value as string);
  if (type.typeId === DuckDBTypeId.TIMESTAMP) {
    return (value) => new Date(Number((value as { micros: bigint }).micros / 1000n)).toISOString();
  }
  return (value) => (typeof value === 'bigint' ? Number(value) : value);
}

export function selectOn(connection: DuckDBConnection): Select {
  return async <Row>(sql: string, parameters?: Parameters<Select>[1]): Promise<Row[]> => {
    const result = await connection.run(sql, parameters);
    const names = result.columnNames();
    const readers = result.columnTypes().map(readerOf);
    const blank = Object.fromEntries(names.map((name) => [name, null]));
    const rows: Record<string, unknown>[] = [];
    for await (const chunk of result) {
      const added = Array.from({ length: chunk.rowCount }, (): Record<string, unknown> => ({ ...blank }));
      readers.forEach((read, column) => {
        const [vector, name] = [chunk.getColumnVector(column), names[column] as string];
        added.forEach((row, index) => {
          const value = vector.getItem(index);
          if (value !== null) row[name] = read(value);
        });
      });
      rows.push(...added);
    }
    return rows as Row[];
  };
}

/** DuckDB refuses JSON with half a surrogate pair, which a model's cut reply can hold. */
function wellFormed(_: string, value: unknown): unknown {
  return typeof value === 'string' ? Buffer.from(value).toString() : value;
}

function appendValue(appender: DuckDBAppender, value: unknown): void {
  if (value === null || value === undefined) appender.appendNull();
  else if (typeof value === 'string') appender.appendVarchar(value);
  else if (typeof value === 'number') appender.appendDouble(value);
  else if (typeof value === 'boolean') appender.appendBoolean(value);
  else appender.appendVarchar(JSON.stringify(value, wellFormed));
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
