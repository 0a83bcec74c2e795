"""Components of both basketball converters: file discovery, labels, schema, statistics and audit."""
