package queue

import "github.com/edge/edge/plugin"

// FillRecords leaves a zone's bound on direct records room for one more.
func FillRecords(c plugin.Config, name string) {
	z := zoneNames.All(c)[name]
	z.hasRoomForRecords()
	z.countRecord(maxRecordBytes-recordOverhead-1, z.Keep)
}
