package calendar

import (
	"errors"
	"fmt"
	"math"
)

// The serial numbers of some dates in Excel's 1900 date system.
const (
	serialOf1900Feb29 = 60 // Excel treats 1900 as a leap year
	serialOf1904      = 1462
	serialOf1970      = 25569
	serialOf10000     = 2958466
)

// ConvertExcelSerial returns the timestamp of a serial date, which is a local time in opts.Zone, rounded to Excel's
// resolution of one millisecond. dateSystem is 1900 or 1904.
func ConvertExcelSerial(serial float64, dateSystem int, opts Options) (int64, error) {
	const millisPerDay = 1000 * secondsPerDay
	minSerial, offset := 1.0, 0.0
	if dateSystem == 1904 {
		minSerial, offset = 0, serialOf1904
	}
	integerPart, fraction := math.Modf(serial)
	millis := math.Round(fraction * millisPerDay)
	if millis == millisPerDay {
		integerPart, millis = integerPart+1, 0
	}
	if serial < 0 || integerPart < minSerial || integerPart+offset >= serialOf10000 {
		return 0, fmt.Errorf("it is outside the years %d to 9999", dateSystem)
	}
	days := int64(integerPart + offset)
	if days == serialOf1900Feb29 {
		return 0, errors.New("it denotes 1900-02-29, which does not exist")
	}
	if days < serialOf1900Feb29 {
		days++
	}
	seconds, err := new(parsedTime).applyZone((days-serialOf1970)*secondsPerDay+int64(millis)/1000, opts)
	return seconds*1000 + int64(millis)%1000, err
}
