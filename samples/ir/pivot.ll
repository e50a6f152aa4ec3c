; ModuleID = 'samples/pivot.cu'
source_filename = "samples/pivot.cu"
target datalayout = "e-p6:32:32-i64:64-i128:128-i256:256-v16:16-v32:32-n16:32:64"
target triple = "nvptx64-nvidia-cuda"

%struct.__cuda_builtin_blockIdx_t = type { i8 }
%struct.__cuda_builtin_threadIdx_t = type { i8 }

$_ZN25__cuda_builtin_blockIdx_t17__fetch_builtin_xEv = comdat any

$_ZN26__cuda_builtin_threadIdx_t17__fetch_builtin_xEv = comdat any

$_Z9broadcastPffj = comdat any

@_ZZ14scale_by_pivotPfE5pivot = internal addrspace(3) global float undef, align 4, !dbg !0
@blockIdx = extern_weak dso_local addrspace(1) global %struct.__cuda_builtin_blockIdx_t, align 1
@threadIdx = extern_weak dso_local addrspace(1) global %struct.__cuda_builtin_threadIdx_t, align 1

; Function Attrs: convergent mustprogress noinline norecurse nounwind
define dso_local ptx_kernel void @_Z14scale_by_pivotPf(ptr noundef %0) #0 !dbg !2 {
  %2 = alloca ptr, align 8
  %3 = alloca ptr, align 8
  store ptr %0, ptr %2, align 8, !tbaa !87
    #dbg_declare(ptr %2, !74, !DIExpression(), !90)
  call void @llvm.lifetime.start.p0(ptr %3) #6, !dbg !91
    #dbg_declare(ptr %3, !75, !DIExpression(), !92)
  %4 = load ptr, ptr %2, align 8, !dbg !93, !tbaa !87
  %5 = call noundef i32 @_ZN25__cuda_builtin_blockIdx_t17__fetch_builtin_xEv() #7, !dbg !94
  %6 = mul i32 %5, 128, !dbg !95
  %7 = call noundef i32 @_ZN26__cuda_builtin_threadIdx_t17__fetch_builtin_xEv() #7, !dbg !96
  %8 = add i32 %6, %7, !dbg !97
  %9 = zext i32 %8 to i64, !dbg !93
  %10 = getelementptr inbounds nuw float, ptr %4, i64 %9, !dbg !93
  store ptr %10, ptr %3, align 8, !dbg !92, !tbaa !87
  %11 = load ptr, ptr %3, align 8, !dbg !98, !tbaa !87, !nonnull !99, !align !100
  %12 = load float, ptr %11, align 4, !dbg !98, !tbaa !101
  %13 = call noundef i32 @_ZN25__cuda_builtin_blockIdx_t17__fetch_builtin_xEv() #7, !dbg !103
  %14 = call contract noundef float @_Z9broadcastPffj(ptr noundef addrspacecast (ptr addrspace(3) @_ZZ14scale_by_pivotPfE5pivot to ptr), float noundef %12, i32 noundef %13) #7, !dbg !104
  %15 = load ptr, ptr %3, align 8, !dbg !105, !tbaa !87, !nonnull !99, !align !100
  %16 = load float, ptr %15, align 4, !dbg !106, !tbaa !101
  %17 = fdiv contract float %16, %14, !dbg !106
  store float %17, ptr %15, align 4, !dbg !106, !tbaa !101
  call void @llvm.lifetime.end.p0(ptr %3) #6, !dbg !107
  ret void, !dbg !107
}

; Function Attrs: nocallback nofree nosync nounwind willreturn memory(argmem: readwrite)
declare void @llvm.lifetime.start.p0(ptr captures(none)) #1

; Function Attrs: alwaysinline convergent mustprogress nounwind
define linkonce_odr dso_local noundef i32 @_ZN25__cuda_builtin_blockIdx_t17__fetch_builtin_xEv() #2 comdat align 2 !dbg !108 {
  %1 = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x(), !dbg !109
  ret i32 %1, !dbg !110
}

; Function Attrs: alwaysinline convergent mustprogress nounwind
define linkonce_odr dso_local noundef i32 @_ZN26__cuda_builtin_threadIdx_t17__fetch_builtin_xEv() #2 comdat align 2 !dbg !111 {
  %1 = call i32 @llvm.nvvm.read.ptx.sreg.tid.x(), !dbg !112
  ret i32 %1, !dbg !113
}

; Function Attrs: convergent inlinehint mustprogress nounwind
define linkonce_odr dso_local noundef float @_Z9broadcastPffj(ptr noalias noundef %0, float noundef %1, i32 noundef %2) #3 comdat !dbg !114 {
  %4 = alloca ptr, align 8
  %5 = alloca float, align 4
  %6 = alloca i32, align 4
  store ptr %0, ptr %4, align 8, !tbaa !87
    #dbg_declare(ptr %4, !119, !DIExpression(), !122)
  store float %1, ptr %5, align 4, !tbaa !101
    #dbg_declare(ptr %5, !120, !DIExpression(), !123)
  store i32 %2, ptr %6, align 4, !tbaa !83
    #dbg_declare(ptr %6, !121, !DIExpression(), !124)
  %7 = call noundef i32 @_ZN26__cuda_builtin_threadIdx_t17__fetch_builtin_xEv() #7, !dbg !125
  %8 = load i32, ptr %6, align 4, !dbg !127, !tbaa !83
  %9 = icmp eq i32 %7, %8, !dbg !128
  br i1 %9, label %10, label %13, !dbg !128

10:                                               ; preds = %3
  %11 = load float, ptr %5, align 4, !dbg !129, !tbaa !101
  %12 = load ptr, ptr %4, align 8, !dbg !130, !tbaa !87
  store float %11, ptr %12, align 4, !dbg !131, !tbaa !101
  br label %13, !dbg !132

13:                                               ; preds = %10, %3
  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0), !dbg !133
  %14 = load ptr, ptr %4, align 8, !dbg !134, !tbaa !87
  %15 = load float, ptr %14, align 4, !dbg !135, !tbaa !101
  ret float %15, !dbg !136
}

; Function Attrs: nocallback nofree nosync nounwind willreturn memory(argmem: readwrite)
declare void @llvm.lifetime.end.p0(ptr captures(none)) #1

; Function Attrs: nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare noundef range(i32 0, 2147483647) i32 @llvm.nvvm.read.ptx.sreg.ctaid.x() #4

; Function Attrs: nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare noundef range(i32 0, 1024) i32 @llvm.nvvm.read.ptx.sreg.tid.x() #4

; Function Attrs: convergent nocallback nounwind
declare void @llvm.nvvm.barrier.cta.sync.aligned.all(i32) #5

attributes #0 = { convergent mustprogress noinline norecurse nounwind "frame-pointer"="all" "no-trapping-math"="true" "nvvm.maxntid"="128" "stack-protector-buffer-size"="8" "target-cpu"="sm_80" "target-features"="+ptx88,+sm_80" "uniform-work-group-size"="true" }
attributes #1 = { nocallback nofree nosync nounwind willreturn memory(argmem: readwrite) }
attributes #2 = { alwaysinline convergent mustprogress nounwind "frame-pointer"="all" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="sm_80" "target-features"="+ptx88,+sm_80" }
attributes #3 = { convergent inlinehint mustprogress nounwind "frame-pointer"="all" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="sm_80" "target-features"="+ptx88,+sm_80" }
attributes #4 = { nocallback nofree nosync nounwind speculatable willreturn memory(none) }
attributes #5 = { convergent nocallback nounwind }
attributes #6 = { nounwind }
attributes #7 = { convergent nounwind }

!llvm.dbg.cu = !{!8}
!llvm.module.flags = !{!77, !78, !79, !80, !81}
!llvm.ident = !{!82}
!llvm.errno.tbaa = !{!83}

!0 = !DIGlobalVariableExpression(var: !1, expr: !DIExpression(DW_OP_constu, 8, DW_OP_swap, DW_OP_xderef))
!1 = distinct !DIGlobalVariable(name: "pivot", scope: !2, file: !3, line: 19, type: !7, isLocal: true, isDefinition: true)
!2 = distinct !DISubprogram(name: "scale_by_pivot", linkageName: "_Z14scale_by_pivotPf", scope: !3, file: !3, line: 18, type: !4, scopeLine: 18, flags: DIFlagPrototyped, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !8, retainedNodes: !73)
!3 = !DIFile(filename: "samples/pivot.cu", directory: ".")
!4 = !DISubroutineType(types: !5)
!5 = !{null, !6}
!6 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: !7, size: 64)
!7 = !DIBasicType(name: "float", size: 32, encoding: DW_ATE_float)
!8 = distinct !DICompileUnit(language: DW_LANG_C_plus_plus_14, file: !3, producer: "Debian clang version 22.1.8 (1~deb12u1)", isOptimized: true, runtimeVersion: 0, emissionKind: FullDebug, retainedTypes: !9, globals: !72, splitDebugInlining: false, nameTableKind: None)
!9 = !{!10, !44}
!10 = distinct !DICompositeType(tag: DW_TAG_structure_type, name: "__cuda_builtin_blockIdx_t", file: !11, line: 65, size: 8, flags: DIFlagTypePassByReference, elements: !12, identifier: "_ZTS25__cuda_builtin_blockIdx_t")
!11 = !DIFile(filename: "usr/lib/llvm-22/lib/clang/22/include/__clang_cuda_builtin_vars.h", directory: "")
!12 = !{!13, !17, !18, !19, !25, !29, !33, !37, !40}
!13 = !DISubprogram(name: "__fetch_builtin_x", linkageName: "_ZN25__cuda_builtin_blockIdx_t17__fetch_builtin_xEv", scope: !10, file: !11, line: 66, type: !14, scopeLine: 66, flags: DIFlagPrototyped | DIFlagStaticMember, spFlags: DISPFlagOptimized)
!14 = !DISubroutineType(types: !15)
!15 = !{!16}
!16 = !DIBasicType(name: "unsigned int", size: 32, encoding: DW_ATE_unsigned)
!17 = !DISubprogram(name: "__fetch_builtin_y", linkageName: "_ZN25__cuda_builtin_blockIdx_t17__fetch_builtin_yEv", scope: !10, file: !11, line: 67, type: !14, scopeLine: 67, flags: DIFlagPrototyped | DIFlagStaticMember, spFlags: DISPFlagOptimized)
!18 = !DISubprogram(name: "__fetch_builtin_z", linkageName: "_ZN25__cuda_builtin_blockIdx_t17__fetch_builtin_zEv", scope: !10, file: !11, line: 68, type: !14, scopeLine: 68, flags: DIFlagPrototyped | DIFlagStaticMember, spFlags: DISPFlagOptimized)
!19 = !DISubprogram(name: "operator dim3", linkageName: "_ZNK25__cuda_builtin_blockIdx_tcv4dim3Ev", scope: !10, file: !11, line: 71, type: !20, scopeLine: 71, flags: DIFlagPrototyped, spFlags: DISPFlagOptimized)
!20 = !DISubroutineType(types: !21)
!21 = !{!22, !23}
!22 = !DICompositeType(tag: DW_TAG_structure_type, name: "dim3", file: !11, line: 15, flags: DIFlagFwdDecl | DIFlagNonTrivial, identifier: "_ZTS4dim3")
!23 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: !24, size: 64, flags: DIFlagArtificial | DIFlagObjectPointer)
!24 = !DIDerivedType(tag: DW_TAG_const_type, baseType: !10)
!25 = !DISubprogram(name: "operator uint3", linkageName: "_ZNK25__cuda_builtin_blockIdx_tcv5uint3Ev", scope: !10, file: !11, line: 72, type: !26, scopeLine: 72, flags: DIFlagPrototyped, spFlags: DISPFlagOptimized)
!26 = !DISubroutineType(types: !27)
!27 = !{!28, !23}
!28 = !DICompositeType(tag: DW_TAG_structure_type, name: "uint3", file: !11, line: 14, flags: DIFlagFwdDecl | DIFlagNonTrivial, identifier: "_ZTS5uint3")
!29 = !DISubprogram(name: "__cuda_builtin_blockIdx_t", linkageName: "_ZN25__cuda_builtin_blockIdx_tC4Ev", scope: !10, file: !11, line: 75, type: !30, scopeLine: 75, flags: DIFlagPrivate | DIFlagPrototyped, spFlags: DISPFlagOptimized | DISPFlagDeleted)
!30 = !DISubroutineType(types: !31)
!31 = !{null, !32}
!32 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: !10, size: 64, flags: DIFlagArtificial | DIFlagObjectPointer)
!33 = !DISubprogram(name: "__cuda_builtin_blockIdx_t", linkageName: "_ZN25__cuda_builtin_blockIdx_tC4ERKS_", scope: !10, file: !11, line: 75, type: !34, scopeLine: 75, flags: DIFlagPrivate | DIFlagPrototyped, spFlags: DISPFlagOptimized | DISPFlagDeleted)
!34 = !DISubroutineType(types: !35)
!35 = !{null, !32, !36}
!36 = !DIDerivedType(tag: DW_TAG_reference_type, baseType: !24, size: 64)
!37 = !DISubprogram(name: "operator=", linkageName: "_ZNK25__cuda_builtin_blockIdx_taSERKS_", scope: !10, file: !11, line: 75, type: !38, scopeLine: 75, flags: DIFlagPrivate | DIFlagPrototyped, spFlags: DISPFlagOptimized | DISPFlagDeleted)
!38 = !DISubroutineType(types: !39)
!39 = !{null, !23, !36}
!40 = !DISubprogram(name: "operator&", linkageName: "_ZNK25__cuda_builtin_blockIdx_tadEv", scope: !10, file: !11, line: 75, type: !41, scopeLine: 75, flags: DIFlagPrivate | DIFlagPrototyped, spFlags: DISPFlagOptimized | DISPFlagDeleted)
!41 = !DISubroutineType(types: !42)
!42 = !{!43, !23}
!43 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: !10, size: 64)
!44 = distinct !DICompositeType(tag: DW_TAG_structure_type, name: "__cuda_builtin_threadIdx_t", file: !11, line: 52, size: 8, flags: DIFlagTypePassByReference, elements: !45, identifier: "_ZTS26__cuda_builtin_threadIdx_t")
!45 = !{!46, !47, !48, !49, !54, !57, !61, !65, !68}
!46 = !DISubprogram(name: "__fetch_builtin_x", linkageName: "_ZN26__cuda_builtin_threadIdx_t17__fetch_builtin_xEv", scope: !44, file: !11, line: 53, type: !14, scopeLine: 53, flags: DIFlagPrototyped | DIFlagStaticMember, spFlags: DISPFlagOptimized)
!47 = !DISubprogram(name: "__fetch_builtin_y", linkageName: "_ZN26__cuda_builtin_threadIdx_t17__fetch_builtin_yEv", scope: !44, file: !11, line: 54, type: !14, scopeLine: 54, flags: DIFlagPrototyped | DIFlagStaticMember, spFlags: DISPFlagOptimized)
!48 = !DISubprogram(name: "__fetch_builtin_z", linkageName: "_ZN26__cuda_builtin_threadIdx_t17__fetch_builtin_zEv", scope: !44, file: !11, line: 55, type: !14, scopeLine: 55, flags: DIFlagPrototyped | DIFlagStaticMember, spFlags: DISPFlagOptimized)
!49 = !DISubprogram(name: "operator dim3", linkageName: "_ZNK26__cuda_builtin_threadIdx_tcv4dim3Ev", scope: !44, file: !11, line: 58, type: !50, scopeLine: 58, flags: DIFlagPrototyped, spFlags: DISPFlagOptimized)
!50 = !DISubroutineType(types: !51)
!51 = !{!22, !52}
!52 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: !53, size: 64, flags: DIFlagArtificial | DIFlagObjectPointer)
!53 = !DIDerivedType(tag: DW_TAG_const_type, baseType: !44)
!54 = !DISubprogram(name: "operator uint3", linkageName: "_ZNK26__cuda_builtin_threadIdx_tcv5uint3Ev", scope: !44, file: !11, line: 59, type: !55, scopeLine: 59, flags: DIFlagPrototyped, spFlags: DISPFlagOptimized)
!55 = !DISubroutineType(types: !56)
!56 = !{!28, !52}
!57 = !DISubprogram(name: "__cuda_builtin_threadIdx_t", linkageName: "_ZN26__cuda_builtin_threadIdx_tC4Ev", scope: !44, file: !11, line: 62, type: !58, scopeLine: 62, flags: DIFlagPrivate | DIFlagPrototyped, spFlags: DISPFlagOptimized | DISPFlagDeleted)
!58 = !DISubroutineType(types: !59)
!59 = !{null, !60}
!60 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: !44, size: 64, flags: DIFlagArtificial | DIFlagObjectPointer)
!61 = !DISubprogram(name: "__cuda_builtin_threadIdx_t", linkageName: "_ZN26__cuda_builtin_threadIdx_tC4ERKS_", scope: !44, file: !11, line: 62, type: !62, scopeLine: 62, flags: DIFlagPrivate | DIFlagPrototyped, spFlags: DISPFlagOptimized | DISPFlagDeleted)
!62 = !DISubroutineType(types: !63)
!63 = !{null, !60, !64}
!64 = !DIDerivedType(tag: DW_TAG_reference_type, baseType: !53, size: 64)
!65 = !DISubprogram(name: "operator=", linkageName: "_ZNK26__cuda_builtin_threadIdx_taSERKS_", scope: !44, file: !11, line: 62, type: !66, scopeLine: 62, flags: DIFlagPrivate | DIFlagPrototyped, spFlags: DISPFlagOptimized | DISPFlagDeleted)
!66 = !DISubroutineType(types: !67)
!67 = !{null, !52, !64}
!68 = !DISubprogram(name: "operator&", linkageName: "_ZNK26__cuda_builtin_threadIdx_tadEv", scope: !44, file: !11, line: 62, type: !69, scopeLine: 62, flags: DIFlagPrivate | DIFlagPrototyped, spFlags: DISPFlagOptimized | DISPFlagDeleted)
!69 = !DISubroutineType(types: !70)
!70 = !{!71, !52}
!71 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: !44, size: 64)
!72 = !{!0}
!73 = !{!74, !75}
!74 = !DILocalVariable(name: "matrix", arg: 1, scope: !2, file: !3, line: 18, type: !6)
!75 = !DILocalVariable(name: "element", scope: !2, file: !3, line: 20, type: !76)
!76 = !DIDerivedType(tag: DW_TAG_reference_type, baseType: !7, size: 64)
!77 = !{i32 7, !"Dwarf Version", i32 2}
!78 = !{i32 2, !"Debug Info Version", i32 3}
!79 = !{i32 1, !"wchar_size", i32 4}
!80 = !{i32 4, !"nvvm-reflect-ftz", i32 0}
!81 = !{i32 7, !"frame-pointer", i32 2}
!82 = !{!"Debian clang version 22.1.8 (1~deb12u1)"}
!83 = !{!84, !84, i64 0}
!84 = !{!"int", !85, i64 0}
!85 = !{!"omnipotent char", !86, i64 0}
!86 = !{!"Simple C++ TBAA"}
!87 = !{!88, !88, i64 0}
!88 = !{!"p1 float", !89, i64 0}
!89 = !{!"any pointer", !85, i64 0}
!90 = !DILocation(line: 18, column: 62, scope: !2)
!91 = !DILocation(line: 20, column: 5, scope: !2)
!92 = !DILocation(line: 20, column: 12, scope: !2)
!93 = !DILocation(line: 20, column: 22, scope: !2)
!94 = !DILocation(line: 20, column: 29, scope: !2)
!95 = !DILocation(line: 20, column: 40, scope: !2)
!96 = !DILocation(line: 20, column: 48, scope: !2)
!97 = !DILocation(line: 20, column: 46, scope: !2)
!98 = !DILocation(line: 21, column: 34, scope: !2)
!99 = !{}
!100 = !{i64 4}
!101 = !{!102, !102, i64 0}
!102 = !{!"float", !85, i64 0}
!103 = !DILocation(line: 21, column: 43, scope: !2)
!104 = !DILocation(line: 21, column: 16, scope: !2)
!105 = !DILocation(line: 21, column: 5, scope: !2)
!106 = !DILocation(line: 21, column: 13, scope: !2)
!107 = !DILocation(line: 22, column: 1, scope: !2)
!108 = distinct !DISubprogram(name: "__fetch_builtin_x", linkageName: "_ZN25__cuda_builtin_blockIdx_t17__fetch_builtin_xEv", scope: !10, file: !11, line: 66, type: !14, scopeLine: 66, flags: DIFlagPrototyped, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !8, declaration: !13)
!109 = !DILocation(line: 66, column: 27, scope: !108)
!110 = !DILocation(line: 66, column: 3, scope: !108)
!111 = distinct !DISubprogram(name: "__fetch_builtin_x", linkageName: "_ZN26__cuda_builtin_threadIdx_t17__fetch_builtin_xEv", scope: !44, file: !11, line: 53, type: !14, scopeLine: 53, flags: DIFlagPrototyped, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !8, declaration: !46)
!112 = !DILocation(line: 53, column: 27, scope: !111)
!113 = !DILocation(line: 53, column: 3, scope: !111)
!114 = distinct !DISubprogram(name: "broadcast", linkageName: "_Z9broadcastPffj", scope: !3, file: !3, line: 11, type: !115, scopeLine: 11, flags: DIFlagPrototyped, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !8, retainedNodes: !118)
!115 = !DISubroutineType(types: !116)
!116 = !{!7, !117, !7, !16}
!117 = !DIDerivedType(tag: DW_TAG_restrict_type, baseType: !6)
!118 = !{!119, !120, !121}
!119 = !DILocalVariable(name: "slot", arg: 1, scope: !114, file: !3, line: 11, type: !117)
!120 = !DILocalVariable(name: "value", arg: 2, scope: !114, file: !3, line: 11, type: !7)
!121 = !DILocalVariable(name: "owner", arg: 3, scope: !114, file: !3, line: 11, type: !16)
!122 = !DILocation(line: 11, column: 55, scope: !114)
!123 = !DILocation(line: 11, column: 67, scope: !114)
!124 = !DILocation(line: 11, column: 83, scope: !114)
!125 = !DILocation(line: 12, column: 9, scope: !126)
!126 = distinct !DILexicalBlock(scope: !114, file: !3, line: 12, column: 9)
!127 = !DILocation(line: 12, column: 24, scope: !126)
!128 = !DILocation(line: 12, column: 21, scope: !126)
!129 = !DILocation(line: 13, column: 17, scope: !126)
!130 = !DILocation(line: 13, column: 10, scope: !126)
!131 = !DILocation(line: 13, column: 15, scope: !126)
!132 = !DILocation(line: 13, column: 9, scope: !126)
!133 = !DILocation(line: 14, column: 5, scope: !114)
!134 = !DILocation(line: 15, column: 13, scope: !114)
!135 = !DILocation(line: 15, column: 12, scope: !114)
!136 = !DILocation(line: 15, column: 5, scope: !114)
