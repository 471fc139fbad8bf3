"""What a run leaves behind: item rows, pulse traces, crops, video and counts."""
